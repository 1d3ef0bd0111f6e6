# One product per date, all with the labels of the first. Copy this beside a config, and run `make -j2`.
DATES ?= 2014-01-01 2014-01-02 2014-01-03
CONFIG ?= default.yaml

all: $(DATES:%=products/%.fits)

reference.fits: $(CONFIG)
	solarseg segment $(firstword $(DATES)) --config $(CONFIG) -o $@ --overwrite -q

products/%.fits: reference.fits | products
	solarseg segment $* --model reference.fits -o $@ --overwrite -q

products:
	mkdir $@

.PHONY: all
