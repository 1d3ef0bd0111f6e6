# A flaring region in a level-1 cutout: small structures, bright pixels, few segments.
segment:
  k: 8
  sigma: 1arcsec
  mask: all
