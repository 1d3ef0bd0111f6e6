# Each target makes what it needs, starting from Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs quality calibrate paper clean
.DELETE_ON_ERROR:

demo: $(VENV)/.has-package
	mkdir -p output
	$(BIN)/solarseg segment sample_data/disk-2014-01-01 -o output/disk.fits --plot --overwrite

test: $(VENV)/.has-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev
	$(BIN)/mkdocs build --strict

# Where those two variables are set, they hold numpy to older kernels.
bench: $(VENV)/.has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(ARGS)

quality: $(VENV)/.has-package
	$(BIN)/python benchmarks/quality.py

calibrate: $(VENV)/.has-package
	$(BIN)/python benchmarks/calibrate.py $(ARGS)

paper: $(VENV)/.has-package
	$(MAKE) -f paper/Makefile BIN=$(BIN)

clean:
	rm -rf output build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
