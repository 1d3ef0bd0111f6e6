"""The figure of a DEM product."""

from matplotlib.figure import Figure

from solarseg_cli.figures.dem import Curves, Fits, dem_figure
from solarseg_cli.products.dem import GOOD, Dem
from solarseg_cli.times import iso


def figure_of(product: Dem) -> Figure:
    table, time = product.segments, product.source.time
    notes = ["" if flag == GOOD else flag for flag in table["flag"].tolist()]
    curves = Curves(table["logt"][0], table["dem"], table["dem_low"], table["dem_high"], notes, product.logt_range)
    fits = Fits(product.bands["band"], *map(product.per_band, ("observed", "error", "predicted")))
    heading = f"SDO/AIA  {iso(time).replace('T', ' ')} UTC" if time else "SDO/AIA"
    held = f"; errors widened for {product.held_years:.1f} years of unknown degradation" if product.held_years else ""
    title = f"{heading}     DEM of each segment: posterior median and 90 % band{held}"
    maps = product.paint("peak_logt"), product.paint("mean_logt"), product.paint("em")
    return dem_figure(curves, fits, *maps, product.grid, product.viewpoint, title)
