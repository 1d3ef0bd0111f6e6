# The defaults, to copy and edit. One section per command; keys are the long options.
segment:
  k: 20
  beta: 0.3
  gamma: 0.5
  metric: cosine
  sigma: 3arcsec
  mask: [r<1.2]
  bands: [94, 131, 171, 193, 211, 335]
  seed: 0
