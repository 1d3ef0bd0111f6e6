"""The figure of a series."""

from matplotlib.figure import Figure

from solarseg_cli.figures.tracks import series_figure
from solarseg_cli.products.preview import preview_picture
from solarseg_cli.products.series import Series


def figure_of(product: Series) -> Figure:
    first, last = (str(time)[:19].replace("T", " ") for time in product.times[[0, -1]])
    title = f"SDO/AIA  {first if len(product.times) == 1 else f'{first} to {last}'} UTC     k = {product.k}"
    title += ", corrected for lost sensitivity" * bool(product.correction)
    curves = {band: product.series[f"total_{band}"].reshape(len(product.times), -1) for band in product.bands}
    picture = preview_picture(product.preview)
    return series_figure(product.times, curves, product.regions, product.footprint(-1), picture, title)
