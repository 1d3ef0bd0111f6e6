# Level-1 images of 4096 x 4096 pixels, about 66 MB a set, which are removed after a week.
fetch:
  source: level1
  within: 1min
  keep: 1w
