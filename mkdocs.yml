site_name: solarseg
site_dir: build/site
theme: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Using it: [tutorial.md, recipes.md, fetching.md, series.md, alarms.md]
  - Segmenting: [commands.md, inputs.md, method.md, tune.md, paper.md]
  - From segments: [dem.md, track.md]
  - Real features:
      - sizer.md
      - sizer-curves.md
      - sizer-timeseries.md
      - sizer-images.md
      - sizer-gallery.md
      - calibration/curves.md
      - calibration/timeseries.md
      - calibration/images.md
  - Reference: [products.md, python.md, speed.md, development.md, sizer-extending.md]
