"""Print which of a mask's two segments is the coronal hole: the darker at 193 Å.

python paper/hole_label.py PRODUCT
"""

import sys

from solarseg_cli import read_product

segments = read_product(sys.argv[1]).segments
print(segments["label"][segments["rate_193"][:2].argmin()])
