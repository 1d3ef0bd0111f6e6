"""``sizer causal --alarm``: one line for each new rise, and otherwise nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.opening import opened
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.outputs import Outputs, shows
from solarseg_cli.pipeline.sizer import runs, tabular
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.timeseries.latest import latest_map
from solarseg_cli.pipeline.sizer.timeseries.memory import Memory, remembering
from solarseg_cli.pipeline.sizer.timeseries.watching import Watch, open_watch
from solarseg_cli.products.scalespace import ScaleSpaceMap, read_scalespace
from solarseg_cli.scalespace import words
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.rises import Rise


def run(request: Request) -> ScaleSpace:
    """The map of ``causal``. With ``alarm``, it is that of the latest samples, and no state is kept."""
    if not request.values["alarm"]:
        if stray := [name for name in ("false-alarm", "history", "state") if name in request.settings]:
            raise UsageError(f"--{stray[0]} is for --alarm")
        return tabular.run(request)
    watch = open_watch(request, memory := Memory())
    watch.examine(memory)
    return latest_map(watch, memory)


def _is_earlier_map(path: Path, plot: bool) -> bool:
    """An alarm replaces its own map and figure."""
    figure = path.with_suffix(".png")
    with suppress(BadInputError):
        if path.is_file() and not (plot and figure.exists() and not shows(figure, "")):
            return bool(read_scalespace(path).provenance.settings.get("alarm"))
    return False


def _described(watch: Watch, curve: tabular.Curve, rise: Rise) -> dict[str, Any]:
    def place(value: float) -> str | float:
        return str(np.datetime64(round(value), "s")) if watch.ruler.epoch else value

    label = int(curve.label) if curve.label.isdecimal() else curve.label or None
    return {
        "time": place(rise.seen),
        "after": place(rise.start),
        "input": str(curve.path),
        "y": curve.y_name,
        "label": label,
        "slope": float(rise.slope),
        "sigma": float(rise.score),
    }


def command(
    request: Request, output: str | None, *, plot: bool, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any] | None:
    if not request.values["alarm"] or (plot and output is None):
        return runs.run_sizer(request, output, plot=plot, overwrite=overwrite, protected=protected)
    for name in request.inputs:  # no lock is left beside a file that is not there
        with opened(Path(name)):
            pass
    with remembering(Path(request.values.get("state") or f"{output or request.inputs[0]}.alarm.json")) as memory:
        watch = open_watch(request, memory)
        rises = [_described(watch, curve, rise) for curve, rise in watch.examine(memory)]
        if output is not None:
            request, provenance = runs.prepare(request)
            outputs = Outputs([*request.files, *protected], overwrite or _is_earlier_map(Path(output), plot))
            product = ScaleSpaceMap(latest_map(watch, memory), provenance)
            deliver(lambda: product, provenance.recipe, Path(output), outputs, plot=plot)
    return {"rises": rises, "false_alarm": watch.rate_in_words()} if rises else None


def in_words(summary: Mapping[str, Any]) -> Iterator[str]:
    if "rises" not in summary:
        yield from words.in_words(summary)
    events: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for rise in summary.get("rises", ()):
        events.setdefault((rise["time"], rise["input"], rise["y"]), []).append(rise)
    for rise, *others in events.values():
        time, after = (one if isinstance(one, str) else f"{one:.10g}" for one in (rise["time"], rise["after"]))
        whose = rise["y"] + ("" if rise["label"] is None else f", label {rise['label']}")
        size = f"{rise['sigma']:.1f} sigma" if rise["sigma"] < 1e3 else "over 1000 sigma"
        also = f"; also in label{'s' * (len(others) > 1)} {', '.join(str(one['label']) for one in others)}"
        yield f"{time} rise in {whose} of {rise['input']}: {size}, begun after {after}{also * bool(others)}"
