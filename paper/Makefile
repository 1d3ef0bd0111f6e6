# The results of Stein, van Dyk and Kashyap (2016). `make paper` runs this from the repository's root (docs/paper.md).
BIN = .venv/bin
OUT = output/paper
DATA = paper
IMAGES = 5000
SEED = 0

ifeq ($(DATA),paper)
  SOURCE = 2015-02-26T20:57 --source level1
  READY = $(SUN)/fetched.json
  INPUT = $(shell $(PYTHON) -c 'import json, shlex, sys; print(shlex.join(json.load(sys.stdin)["sets"][0]["files"]))' < $(READY))
  # 1536 x 1026 pixels. The paper gives no position: this one is centred on (0, -801) arcsec, over the southern limb.
  CUTOUT = 1280:2816,200:1226
  SIGMA = 5
  MASK_SIGMA = 30
  LABEL = The paper's set
else ifeq ($(DATA),sample)
  SOURCE = sample_data/disk-2014-01-01
  READY = $(SUN)/source.settings $(wildcard $(SOURCE)/*.fits)
  INPUT = $(SOURCE)
  # The same sizes at 0.6 arcsec a pixel, centred on this set's hole at (170, 170) arcsec.
  CUTOUT = -290.8:630.8,-137.8:477.8arcsec
  SIGMA = 3arcsec
  MASK_SIGMA = 18arcsec
  LABEL = Sample set, not the paper's data
else
  $(error DATA must be paper or sample, not $(DATA))
endif

PYTHON = $(BIN)/python
SOLARSEG = $(PYTHON) -m solarseg_cli
SUN = $(OUT)/$(DATA)
TUNE = $(SOLARSEG) tune --images $(IMAGES) --seed $(SEED) -q --overwrite -o $@
ON_CUTOUT = $(INPUT) --cutout=$(CUTOUT) -q --overwrite -o $@
SEGMENT = $(SOLARSEG) segment $(ON_CUTOUT) --seed $(SEED)

.PHONY: all simulations observations always
.DELETE_ON_ERROR:
.SUFFIXES:

all: simulations observations $(SUN)/table.md
	@cat $(SUN)/table.md
simulations: $(OUT)/figure2.png $(OUT)/figure3.png $(OUT)/figure4.png $(OUT)/figure5.png
observations: $(SUN)/figure1.png $(SUN)/figure6.png $(SUN)/figure7.png

# Each of these files holds some variables, and is rewritten only when they change.
remember = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@
$(OUT)/simulation.settings: always
	$(call remember,$(IMAGES) $(SEED))
$(SUN)/source.settings: always
	$(call remember,$(SOURCE))
$(SUN)/cutout.settings: always
	$(call remember,$(CUTOUT) $(SIGMA) $(MASK_SIGMA) $(SEED))

# Sections 1 and 4: the response, the prior and the simulations.
$(OUT)/figure2.png $(OUT)/figure3.png $(OUT)/figure4.png: $(OUT)/figure%.png: paper/draw_model.py
	@mkdir -p $(@D)
	$(PYTHON) $< $* $@

$(OUT)/grid.fits: $(OUT)/simulation.settings
	$(TUNE)

# The paper's optima lie between the default grid's points. The seed gives the same images on both grids.
$(OUT)/optima.fits: $(OUT)/simulation.settings
	$(TUNE) --betas 0.22,0.3,0.45 --gammas 0.38,0.5

$(OUT)/figure5.png: $(OUT)/grid.fits
	$(SOLARSEG) plot $< -q --overwrite -o $@

# Section 5: the coronal hole.
$(SUN)/fetched.json: $(SUN)/source.settings
	$(SOLARSEG) fetch $(SOURCE) --json > $@

CUT = $(READY) $(SUN)/cutout.settings

$(SUN)/cutout.fits: $(CUT)
	$(SOLARSEG) smooth $(ON_CUTOUT) --sigma $(SIGMA)

$(SUN)/field-0.3.fits $(SUN)/field-0.5.fits: $(SUN)/field-%.fits: $(CUT)
	$(SEGMENT) --mask all --sigma $(SIGMA) -k 20 --beta $* --gamma 0.5

$(SUN)/field-euclidean.fits: $(CUT)
	$(SEGMENT) --mask all --sigma $(SIGMA) -k 20 --metric euclidean

$(SUN)/mask.fits: $(CUT)
	$(SEGMENT) --mask all --sigma $(MASK_SIGMA) -k 2 --beta 0.5 --gamma 0.5

$(SUN)/mask.label: paper/hole_label.py $(SUN)/mask.fits
	$(PYTHON) $^ > $@

$(SUN)/hole-0.3.fits $(SUN)/hole-0.5.fits: $(SUN)/hole-%.fits: $(SUN)/mask.label
	$(SEGMENT) --mask $(SUN)/mask.fits:$$(cat $<) --sigma $(SIGMA) -k 5 --beta $* --gamma 0.5

$(SUN)/agreement.fits: $(SUN)/hole-0.3.fits $(SUN)/hole-0.5.fits
	$(SOLARSEG) compare $^ -q --overwrite -o $@

$(SUN)/figure1.png: paper/draw_sun.py $(READY)
	$(PYTHON) $< 1 $@ "$(LABEL)" $(INPUT)

$(SUN)/figure6.png: paper/draw_sun.py $(SUN)/field-0.3.fits $(SUN)/field-0.5.fits $(SUN)/field-euclidean.fits
	$(PYTHON) $< 6 $@ "$(LABEL)" $(filter %.fits,$^)

$(SUN)/figure7.png: paper/draw_sun.py $(SUN)/cutout.fits $(SUN)/hole-0.3.fits $(SUN)/hole-0.5.fits $(SUN)/agreement.fits
	$(PYTHON) $< 7 $@ "$(LABEL)" $(filter %.fits,$^)

$(SUN)/table.md: paper/table.py $(OUT)/grid.fits $(OUT)/optima.fits $(SUN)/agreement.fits
	$(PYTHON) $^ $(DATA) > $@
