"""The registrations of the methods for time series."""

from solarseg_cli.pipeline.parsing import bounded, whole
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.registry import Option
from solarseg_cli.pipeline.sizer.timeseries import options as t
from solarseg_cli.pipeline.sizer.timeseries.options import method

RED = "What is real in a time series with red noise?"
WAVES = "Which periods are in a time series, and when?"

METHODS = (
    method(
        "timeseries",
        RED,
        "SiZer for light curves: rises and falls beyond the red noise.",
        "Test the slope at every time and bandwidth, allowing for the correlation that the noise shows (after "
        "Rondonotti et al. 2007, Park et al. 2009). By default the noise may be white, AR(1) or a power law. In red "
        "noise, a smooth bump is found only with --reference. Gaps and jitter are taken.",
        "corona.csv --y flaring",
        "trends",
        o.choice("noise", "How to estimate the noise.", "auto", "pilot", "differenced"),
        t.REFERENCE,
        t.lengths("pilots", "For pilot: the widths of the smooths", "four, by their residuals"),
        t.LAGS,
        Option("order", "For differenced: the order of the autoregression.", whole(1, 100), "1", "P"),
        Option(
            "lag-penalty",
            "For differenced: fit no model, but penalise long lags, as by 1e-6.",
            bounded(above=0),
            None,
            "K",
        ),
        *t.SLOPES,
    ),
    method(
        "dependent",
        RED,
        "Is it more than this stated model of noise?",
        "Test the slope against a noise model, so that any flag is evidence against it (Park et al. 2004). "
        "Parameters that are not given are fitted, on --reference if there is one. Gaps and jitter are taken.",
        "corona.csv --y bump --noise ar1 --phi 0.7 --sd 2",
        "trends",
        o.choice(
            "noise", "The model: by default that of the parameters, or ar1.", "ar1", "fgn", "powerlaw", default=None
        ),
        t.SD,
        Option("phi", "For ar1: the correlation of neighbouring samples.", bounded(above=-1, below=1), None, "PHI"),
        t.HURST,
        Option("index", "For powerlaw: the power falls as frequency^-INDEX.", bounded(above=0, below=4), None, "INDEX"),
        Option(
            "white-share", "For powerlaw: the white share of the variance.", bounded(least=0, most=1), None, "SHARE"
        ),
        t.REFERENCE,
        *t.SLOPES,
    ),
    method(
        "sinos",
        RED,
        "Where the mean, variance or correlation changes.",
        "Compare the window after each time with the window before it, against simulated stationary noise "
        "(after Olsen et al. 2007).",
        "waves.csv --y restless --statistic variance",
        "changes",
        o.choice("statistic", "What to compare; acf1 is the lag-1 correlation.", "mean", "variance", "acf1"),
        t.lengths("windows", "The lengths of the windows", "16, 32, ... samples"),
        o.choice("noise", "How to estimate the noise.", "auto", "differenced"),
        *(t.REFERENCE, t.INTERVAL, o.SIGNIFICANCE, o.threshold(*o.SIMULATED_RULES, "fdr", "hochberg", "pointwise")),
        *(t.RESAMPLES, o.SEED),
    ),
    method(
        "mrad",
        RED,
        "Stretches that are too high or too low, however long.",
        "Multiresolution anomaly detection: test sums over windows of every length against fractional Gaussian "
        "noise (Zhang et al. 2014). Parameters that are not given are estimated, on --reference if there is one.",
        "waves.csv --y shifted --reference 2015-02-26T20:00:2015-02-26T22:00",
        "anomalies",
        *(t.HURST, Option("mean", "The mean of the noise.", bounded(above=-1e100, below=1e100), None, "MEAN"), t.SD),
        t.lengths("windows", "The lengths of the windows", "1, 2, 4, ... samples"),
        Option("blocks", "Use windows that do not overlap.", flag=True),
        *(t.REFERENCE, t.INTERVAL, o.SIGNIFICANCE, o.threshold(*o.SIMULATED_RULES, "pointwise"), t.RESAMPLES, o.SEED),
    ),
    method(
        "thick-pen",
        RED,
        "Do curves move together? Is one steadily rough?",
        "Draw the series with square pens of many thicknesses (Fryzlewicz and Oh 2011). With several curves, test "
        "whether the pens overlap more than they do when shifted; with one, whether the pen's width is steady.",
        "waves.csv --y band_171 --y band_193",
        "pens",
        t.lengths("thickness", "The pens", "1, 2, 4, ... 128 samples"),
        Option("pen-scale", "Widen a pen by this times its thickness.", bounded(least=0, most=1e6), "0", "G"),
        *(t.INTERVAL, o.SIGNIFICANCE, t.RESAMPLES, o.SEED),
    ),
    method(
        "spectrum",
        WAVES,
        "Credible peaks of the power spectrum.",
        "Smooth the log periodogram at many widths, and show where it credibly rises and falls "
        "(after Sørbye et al. 2009). A peak is an oscillation.",
        "waves.csv --y sunspot",
        "spectra",
        Option("max-frequency", "Look only below this: cycles per unit of x, or Hz.", bounded(above=0), None, "F"),
        *(t.INTERVAL, *t.CREDIBLE),
    ),
    method(
        "spectral-change",
        WAVES,
        "When the spectrum changes, and at which period.",
        "Compare the periodograms before and after each time, band by band (after Olsen et al. 2008).",
        "waves.csv --y train",
        "changes",
        t.lengths("windows", "The lengths of the windows", "64, 128, ... samples"),
        *(t.INTERVAL, o.SIGNIFICANCE, o.threshold("global", "rowwise", "fdr", "hochberg", "pointwise")),
    ),
    method(
        "wavelet",
        WAVES,
        "Bursts of activity within each band of periods.",
        "Map the squared coefficients of each wavelet level, which are nearly independent even in red noise "
        "(after Park et al. 2007). Level j holds periods of 2^j to 2^(j+1) samples.",
        "waves.csv --y train",
        "bursts",
        o.choice("inner", "The test of the squares: their slope, or adjacent windows.", "sizer", "sinos"),
        *(t.INTERVAL, o.SIGNIFICANCE, o.threshold(*o.GAUSSIAN_RULES, *o.SIMULATED_RULES).but(default=None), o.SEED),
    ),
    method(
        "wavelet-power",
        WAVES,
        "Wave trains: power credibly above the background.",
        "Show where the wavelet power is credibly above what the noise gives, and where it grows and decays (after "
        "Divine and Godtliebsen 2007). By default each level's median is its noise, so a wave must be brief.",
        "waves.csv --y train",
        "power",
        o.choice("noise", "The background.", "auto", "white", "ar1"),
        *(t.REFERENCE, t.INTERVAL, o.SIGNIFICANCE, o.RULE, o.CREDIBILITY, o.SEED),
    ),
    method(
        "scale-derivative",
        WAVES,
        "Split a curve into components of different time scales.",
        "Find the scales at which further smoothing changes the series least, and split it there "
        "(Pasanen et al. 2013). The table COMPONENTS holds the parts.",
        "sines.csv",
        "components",
        Option("bayes", "Also find where each component is credibly not zero, in white noise.", flag=True),
        *(t.INTERVAL, *t.CREDIBLE),
    ),
)
