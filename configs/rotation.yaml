# A solar rotation, on the disk alone: solarseg segment 2014-01-01 2014-01-28 -o rotation/ --config rotation.yaml
fetch:
  source: synoptic
  every: 1h
segment:
  mask: disk
