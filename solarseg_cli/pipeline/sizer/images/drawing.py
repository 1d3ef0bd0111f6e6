"""The figures and the animation of these methods."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from solarseg_cli.figures import scaleclouds, scaleimages
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.pipeline.sizer.drawing import title_of
from solarseg_cli.products import wcs
from solarseg_cli.products.scalespace import ScaleSpaceMap
from solarseg_cli.scalespace.words import settings_in_words

OF_CLOUDS = {
    "features": scaleclouds.modes_figure,
    "dimension": scaleclouds.dimension_figure,
    "lasso": scaleclouds.lasso_figure,
    "multinormal": scaleclouds.normality_figure,
    "classify": scaleclouds.evidence_figure,
}


def _title(product: ScaleSpaceMap) -> str:
    found = product.map
    if not (found.info.get("band") and "DATE-OBS" in found.cards):
        return title_of(product)
    subject = f"AIA {found.info['band']} Å, {found.cards['DATE-OBS'][:19]} (NASA/SDO and the AIA science team)"
    return f"{found.method}: {subject}\n{settings_in_words(found.info)}".strip()


def _palette(product: ScaleSpaceMap) -> str:
    return product.provenance.settings.get("palette", "classic")


def _painter(product: ScaleSpaceMap) -> scaleimages.Painter:
    found, settings, sky = product.map, product.provenance.settings, None
    if "RSUN_OBS" in found.cards:
        grid, view = wcs.read_sky(Cards(found.cards, ""), found.classes.shape[1:])
        sky = (grid, view) if view else None
    return scaleimages.Painter(found, sky, _palette(product), bool(settings.get("streamlines")))


def figure_of(product: ScaleSpaceMap) -> Figure:
    found, title = product.map, _title(product)
    if "labels" in found.arrays:
        return scaleimages.labels_figure(_painter(product), title)
    if found.method in OF_CLOUDS:
        return OF_CLOUDS[found.method](found, title, _palette(product))
    draw = scaleimages.bands_figure if found.method == "mrbsizer" else scaleimages.scales_figure
    return draw(_painter(product), title)


def frames_of(product: ScaleSpaceMap) -> Iterator[Figure]:
    """One for each scale of an image's map."""
    painter = _painter(product)
    return (scaleimages.frame_figure(painter, row, _title(product)) for row in range(len(product.map.scale)))
