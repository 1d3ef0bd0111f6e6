"""These methods' results in plain words."""

from collections.abc import Iterator

from solarseg_cli.scalespace.wording import short
from solarseg_cli.scalespace.words import Summary, heading

LISTED = 20


def _range(feature: Summary, summary: Summary) -> str:
    name = summary["scale"]["name"]
    one, many = {"radius": ("radius", "radii"), "penalty": ("penalty", "penalties")}.get(name, ("scale", "scales"))
    low, high = short(feature["scale_min"]), short(feature["scale_max"])
    return (f"{one} {low}" if low == high else f"{many} {low} to {high}") + f" {summary['scale']['unit']}".rstrip()


def _in_image(feature: Summary, summary: Summary) -> str:
    if "solar_x" in feature:
        place = f"({feature['solar_x']:.0f}, {feature['solar_y']:.0f}) arcsec"
    elif "longitude" in feature:
        place = f"longitude {feature['longitude']:.0f}, latitude {feature['latitude']:.0f}"
    else:
        place = f"({feature['x']:.5g}, {feature['y']:.5g})"
    measures = ", ".join(f"{key} {short(feature[key])}" for key in ("contrast", "size", "strength"))
    return f"{feature['kind']} at {place}: {measures}, {_range(feature, summary)}"


def _line(feature: Summary, summary: Summary) -> str:
    match feature:
        case {"contrast": _}:
            return _in_image(feature, summary)
        case {"kind": "prediction", "row": row, "label": label, "posterior": posterior, "rival": rival}:
            return f"row {row}: {label} (posterior {posterior:.2f} against {rival})"
        case {"kind": "segment"}:
            return f"label {feature['label']}: {feature['npix']:,} pixels, sure of {100 * feature['sure']:.0f} %"
        case {"kind": "mode"}:
            what = "mode at " + ", ".join(f"{name} {feature[name]:.4g}" for name in summary["columns"])
        case {"kind": "dimension"}:
            what = f"dimension {feature['dimension']}"
        case {"predictor": name}:
            what = f"{name}: {feature['kind']} (coefficient {feature['coefficient']:.3g})"
        case _:
            span = feature["first"] + (f" to {feature['last']}" if feature["last"] != feature["first"] else "")
            what = f"{feature['kind']} in {span} (least p {feature['p']:.1g})"
    return f"{what}, {_range(feature, summary)}"


def in_words(summary: Summary) -> Iterator[str]:
    yield from heading(summary)
    if "movie" in summary:
        yield f"{summary['movie']}: its animation"
    features = summary["features"]
    yield from (_line(feature, summary) for feature in features[:LISTED])
    if len(features) > LISTED:
        yield f"and {len(features) - LISTED:,} more: --json and the table FEATURES have them all"
    if not features and not summary["tested"]:
        yield "nothing could be tested: the data are too sparse, or all too near a border or gap"
    elif not features:
        flagged = [word for word, count in summary["cells"].items() if count and word in ("slope", "saddle")]
        yield "no significant feature" + (f" to list; there is a {' and a '.join(flagged)}" if flagged else "")
    if "modes" in summary:
        modes, regions = (", ".join(map(str, summary[key])) for key in ("modes", "regions"))
        yield f"from fine scales to coarse, modal regions: {regions}; modes parted by a significant dip: {modes}"
    yield from summary.get("remarks") or ()
