"""The options that the methods for time series share."""

import re

from solarseg_cli.pipeline.parsing import bounded
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.registry import Method, Option


def _lags(text: str) -> tuple[int, ...]:
    if not (parts := re.fullmatch(r"(\d{1,9})(?:[:,-]|\.\.)(\d{1,9})", text)):
        raise ValueError("must be FIRST:LAST, in samples")
    return tuple(map(int, parts.groups()))


def lengths(name: str, text: str, default: str) -> Option:
    words = f"{text}, in the units of x or as 10min.  [default: {default}]"
    return Option(name, words, o.lengths, metavar="L1,L2,...", role="length")


REFERENCE = Option("reference", "A quiet interval to fit the noise on.", o.interval, None, "START:STOP", "place")
INTERVAL = Option("interval", "Take only this interval, as between gaps.", o.interval, None, "START:STOP", "place")
LAGS = Option("lags", "For differenced: lags at which the noise is uncorrelated.", _lags, "10:20", "FIRST:LAST")
HURST = Option("hurst", "The Hurst exponent of fractional Gaussian noise.", bounded(above=0, below=1), None, "H")
SD = Option("sd", "The standard deviation of the noise.", bounded(above=0, below=1e100), None, "SD")
RESAMPLES = o.RESAMPLES.but(default=None, help="Simulations behind a threshold.  [default: 499; 199 in a long series]")
CREDIBLE = (o.RULE, o.CREDIBILITY, o.DRAWS, o.SEED)
SLOPES = (o.DERIVATIVE, *o.MAP, o.threshold(*o.GAUSSIAN_RULES, *o.SIMULATED_RULES), o.RESAMPLES)


def method(name: str, question: str, summary: str, about: str, example: str, module: str, *options: Option) -> Method:
    """``example`` is the sample table and the options that go with it."""
    return Method(
        name,
        question,
        summary,
        about,
        f"solarseg sizer {name} sample_data/series/{example} -o {name}.fits --plot",
        f"scalespace.timeseries.{module}:{name.replace('-', '_')}",
        (o.X, o.Y, *options, *o.TABLE),
        run="pipeline.sizer.timeseries.running:run",
    )
