"""Unless the data say otherwise: x = 0..400, and Gaussian noise of unit variance."""

from functools import partial

import numpy as np

from calibration import Case, has
from calibration.timeseries import RED_LIMIT, ar, power_law
from solarseg_cli import scalespace as ss

T = np.arange(401.0)
UNEVEN = np.sort(400 * np.random.default_rng(0).beta(0.7, 2, 401))  # crowded on the left, sparse on the right
BUMP = 2 * np.exp(-((T - 200) ** 2) / 200)
NOISY_MIDDLE = np.where(np.abs(T - 200) <= 50, 3.0, 1.0)


def noise(random, size=401):
    return random.normal(size=size)


def null(method, data, analyse, quick=12):
    return Case(method, data, lambda random: analyse(random).flagged.any(), quick=quick)


def planted(method, data, analyse, found):
    return Case(method, data, lambda random: found(analyse(random)), planted=True, quick=5)


def nulls(method, analyse, quick=12, *, mean=lambda x: 0, changing=True):
    """Even and uneven x, and changing variance. ``analyse`` takes x, y and the random generator."""
    designs = [("white noise", T, 1), ("uneven x", UNEVEN, 1), ("sd 3 in the middle quarter", T, NOISY_MIDDLE)]
    return [
        null(method, words, lambda r, x=x, sd=sd: analyse(x, mean(x) + sd * noise(r), r), quick)
        for words, x, sd in designs[: 3 if changing else 2]
    ]


def plain(function, **options):
    return lambda x, y, random: function(x, y, **options)


def bump(method, function, height=1.0, words="bump of 2 sd"):
    return planted(method, words, lambda r: function(T, height * BUMP + noise(r)), peak)


def peak(found):
    return has(found, "peak", 200, 15)


def mixture(random, size=1000):
    return random.choice([-2, 2], size) + noise(random, size)


def censored(random, lifetimes):
    cut = random.exponential(2, len(lifetimes))
    return np.minimum(lifetimes, cut), lifetimes <= cut


def spikes(random):
    return 30 * (random.random(401) < 0.05)


def fan(random):
    return ss.quantile(np.arange(2000), np.linspace(1, 4, 2000) * noise(random, 2000))


def coefficients(x, y, random, beta=1.0, **options):
    covariate = noise(random)
    return ss.varying(x, y + beta * covariate, covariate, **options)


def surface(random, test, first=lambda x: np.sin(3 * x), second=np.square, mixed=0, sd=lambda x: 1):
    x = random.uniform(-1, 1, (500, 2))
    y = first(x[:, 0]) + second(x[:, 1]) + mixed * x.prod(axis=1) + sd(x[:, 0]) * noise(random, 500)
    return ss.additive(x, y, test=test)


def sines(x, y, random, shift=0, **options):
    """y is the first curve's noise; the others have unit variance."""
    others = [shift, 0] if options.get("mode") == "anova" else [shift]
    return ss.compare([(x, np.sin(x / 40) + y), *((x, np.sin(x / 40) + s + noise(random)) for s in others)], **options)


def red(random):
    return ar(random, 401)


def in_red_noise(method, analyse):
    """``analyse`` is as for ``nulls``."""
    return [
        Case(method, words, lambda r, own=own: analyse(T, own(r, 401), r).flagged.any(), False, RED_LIMIT, quick)
        for words, own, quick in (("AR(1) noise of 0.7", ar, 4), ("power law 2", power_law, 0))
    ]


def gaussian(centre, width, x=T):
    return np.exp(-(((x - centre) / width) ** 2) / 2)


def ringing(method, function):
    return [
        Case(
            method,
            "spike of 100 sd: another feature",
            lambda r: others(function(T, 100 * gaussian(190, 3) + noise(r))),
            quick=3,
        ),
        Case(
            method,
            "step of 30 sd: a fall",
            lambda r: (function(T, 30 * (T > 170) + noise(r)).classes == -1).any(),
            quick=0,
        ),
    ]


def others(found):
    return len(found.features["kind"]) > 1


def two_bumps(random, count, width):
    x = T[:count]
    return ss.regression(x, 10 * sum(gaussian(at * count, width, x) for at in (0.3, 0.7)) + noise(random, count))


def on_other_x(random, **options):
    return ss.compare([(x, 5 * np.sin(x / 40) + noise(random)) for x in (T, UNEVEN)], **options)


def red_pair(**options):
    return lambda x, y, random: ss.compare([(x, y), (x, red(random))], **options)


def any_flag(found):
    return found.flagged.any()


def early_alarm(found):
    times = found.location[(found.classes == 1).any(axis=0)]
    return len(times) and 200 <= times[0] <= 215


def angles(x, y, random):
    return ss.circular(x * 0.9, y, period=360.9)


flat, line, widening = np.zeros_like, (lambda x: x), (lambda x: 1.5 + x)
CASES = [
    *nulls("regression", plain(ss.regression), 100),
    null("regression", "long tails (t, 3 dof)", lambda r: ss.regression(T, r.standard_t(3, 401))),
    null("regression", "20 points", lambda r: ss.regression(T[:20], noise(r, 20))),
    bump("regression", ss.regression),
    *(
        planted(
            "regression",
            f"two bumps of 10 sd and width {width} in {count} points",
            partial(two_bumps, count=count, width=width),
            lambda found: (found.features["kind"] == "peak").sum() == 2,
        )
        for count, width in ((80, 3), (150, 5))
    ),
    *nulls("regression --derivative 2", plain(ss.regression, derivative=2), mean=lambda x: 0.3 * x),
    planted(
        "regression --derivative 2",
        "bump of 2 sd on a slope",
        lambda r: ss.regression(T, 0.3 * T + BUMP + noise(r), derivative=2),
        lambda found: has(found, "concave", 200, 15),
    ),
    null("density --boundary mirror", "1000 uniform", lambda r: ss.density(r.random(1000), boundary="mirror"), 40),
    null(
        "density --boundary mirror --derivative 2",
        "1000 uniform",
        lambda r: ss.density(r.random(1000), boundary="mirror", derivative=2),
    ),
    Case("density", "1000 normal: a second mode", lambda r: "trough" in ss.density(noise(r, 1000)).features["kind"]),
    planted(
        "density",
        "1000 from N(±2, 1)",
        lambda r: ss.density(mixture(r)),
        lambda found: has(found, "peak", -2, 1) and has(found, "peak", 2, 1),
    ),
    *nulls("spline", plain(ss.spline)),
    *in_red_noise("spline", plain(ss.spline)),
    *ringing("spline", ss.spline),
    bump("spline", ss.spline),
    *nulls("jump", plain(ss.jump)),
    Case(
        "jump",
        "ramp of 6 over 80: a jump",
        lambda r: len(ss.jump(T, 6 * np.clip((T - 160) / 80, 0, 1) + noise(r)).features["kind"]),
    ),
    Case(
        "jump",
        "bump of 20 sd and width 6: a jump",
        lambda r: len(ss.jump(T, 20 * gaussian(200, 6) + noise(r)).features["kind"]),
        quick=5,
    ),
    *in_red_noise("jump", plain(ss.jump)),
    planted(
        "jump",
        "step of 8 in AR(1) noise of 0.7",
        lambda r: ss.jump(T, 8 * (T >= 200) + red(r)),
        lambda f: has(f, "jump", 199.5, 2),
    ),
    planted("jump", "step of 6", lambda r: ss.jump(T, 6 * (T >= 200) + noise(r)), lambda f: has(f, "jump", 199.5, 2)),
    *nulls("mutagram", plain(ss.mutagram), mean=lambda x: 0.1 * x),
    *in_red_noise("mutagram", plain(ss.mutagram)),
    planted(
        "mutagram",
        "slope 0.1, then 0.3",
        lambda r: ss.mutagram(T, 0.1 * T + 0.2 * np.maximum(T - 200, 0) + noise(r)),
        lambda found: has(found, "kink", 200, 15),
    ),
    *nulls("causal", plain(ss.causal)),
    null("causal", "4000 points of white noise", lambda r: ss.causal(np.arange(4000), noise(r, 4000)), 5),
    null("causal", "1000 events at a steady rate", lambda r: ss.causal(r.random(1000)), 5),
    *in_red_noise("causal", plain(ss.causal)),
    planted(
        "causal",
        "step of 6 in AR(1) noise of 0.7, within 15",
        lambda r: ss.causal(T, 6 * (T >= 200) + red(r)),
        early_alarm,
    ),
    planted("causal", "step of 3, within 15", lambda r: ss.causal(T, 3 * (T >= 200) + noise(r)), early_alarm),
    null(
        "survival --target hazard",
        "2000 exponential, a third censored",
        lambda r: ss.survival(*censored(r, r.exponential(size=2000)), target="hazard"),
        40,
    ),
    null("survival", "2000 uniform, censored", lambda r: ss.survival(*censored(r, 2 * r.random(2000)))),
    Case(
        "survival --length-biased",
        "2000 exponential: a rise",
        lambda r: (ss.survival(r.gamma(2, size=2000), length_biased=True).classes == 1).any(),
    ),
    planted(
        "survival --target hazard",
        "rising hazard (Weibull 2), censored",
        lambda r: ss.survival(*censored(r, r.weibull(2, 2000)), target="hazard"),
        lambda found: (found.classes == 1).any(),
    ),
    *nulls("robust", plain(ss.robust)),
    null("robust", "5 % spikes of 30", lambda r: ss.robust(T, noise(r) + spikes(r))),
    *in_red_noise("robust", plain(ss.robust)),
    planted("robust", "bump of 2 sd, 5 % spikes", lambda r: ss.robust(T, BUMP + noise(r) + spikes(r)), peak),
    *nulls("quantile", plain(ss.quantile), 6, changing=False),
    *in_red_noise("quantile", plain(ss.quantile)),
    null(
        "quantile --tau 0.5", "sd 3 in the middle quarter", lambda r: ss.quantile(T, NOISY_MIDDLE * noise(r), tau=0.5)
    ),
    planted(
        "quantile",
        "2000 points, sd from 1 to 4",
        fan,
        lambda f: (f.classes[0] == -1).any() and (f.classes[2] == 1).any(),
    ),
    null("likelihood", "Poisson of mean 0.5", lambda r: ss.likelihood(T, r.poisson(0.5, 401))),
    null("likelihood", "Poisson of mean 20, uneven x", lambda r: ss.likelihood(UNEVEN, r.poisson(20, 401))),
    null(
        "likelihood --exposure",
        "rate 20, exposure halves",
        lambda r: ss.likelihood(T, r.poisson(20 / (1 + (T >= 200))), exposure=1 / (1 + (T >= 200))),
    ),
    null(
        "likelihood --family binomial", "chance 0.3", lambda r: ss.likelihood(T, r.random(401) < 0.3, family="binomial")
    ),
    null("likelihood --family gamma", "chi-squared, 1 dof", lambda r: ss.likelihood(T, noise(r) ** 2, family="gamma")),
    null(
        "likelihood", "counts of mean 20 and variance 100", lambda r: ss.likelihood(T, r.negative_binomial(5, 0.2, 401))
    ),
    null(
        "likelihood", "counts of mean 20 and variance 25", lambda r: ss.likelihood(T, r.negative_binomial(80, 0.8, 401))
    ),
    *in_red_noise("likelihood --family gamma", lambda x, y, r: ss.likelihood(x, np.exp(y / 3), family="gamma")),
    planted("likelihood", "bump from 2 to 6 counts", lambda r: ss.likelihood(T, r.poisson(2 + 2 * BUMP)), peak),
    *nulls("variance", plain(ss.variance), 6, changing=False),
    null("variance", "long tails (t, 4 dof)", lambda r: ss.variance(T, r.standard_t(4, 401)), 6),
    null("variance --pilots 2,8", "bump of 2 sd", lambda r: ss.variance(T, BUMP + noise(r), pilots=(2, 8)), 6),
    planted(
        "variance",
        "sd 3 in the middle quarter",
        lambda r: ss.variance(T, NOISY_MIDDLE * noise(r)),
        lambda f: has(f, "peak", 200, 50),
    ),
    *nulls("varying", coefficients),
    *in_red_noise("varying", coefficients),
    planted("varying", "coefficient with a bump of 3", lambda r: coefficients(T, noise(r), r, 1.5 * BUMP), peak),
    null(
        "varying --robust",
        "sd 3 in the middle quarter",
        lambda r: coefficients(T, NOISY_MIDDLE * noise(r), r, robust=True),
        4,
    ),
    planted(
        "varying --robust",
        "coefficient with a bump of 6",
        lambda r: coefficients(T, noise(r), r, 3 * BUMP, robust=True),
        peak,
    ),
    null("additive", "no effects", lambda r: surface(r, "components", flat, flat), 6),
    null("additive", "no effects, sd from 0.5 to 2.5", lambda r: surface(r, "components", flat, flat, sd=widening), 6),
    null("additive --test significance", "no effects", lambda r: surface(r, "significance", flat, flat), 4),
    null("additive --test linear", "two lines", lambda r: surface(r, "linear", line, line), 4),
    null("additive --test additivity", "sin 3x + y²", lambda r: surface(r, "additivity"), 6),
    null("additive --test interaction", "sin 3x + y²", lambda r: surface(r, "interaction"), 6),
    planted("additive", "sin 3x + y²", lambda r: surface(r, "components"), lambda f: f.flagged.any(axis=(1, 2)).all()),
    planted("additive --test additivity", "2xy added", lambda r: surface(r, "additivity", mixed=2), any_flag),
    planted("additive --test interaction", "2xy added", lambda r: surface(r, "interaction", mixed=2), any_flag),
    *nulls("compare", sines),
    null("compare", "AR(1) noise of 0.7", lambda r: ss.compare([(T, red(r)), (T, red(r))]), 4),
    null("compare", "one sine of 5 sd, on even and uneven x", on_other_x, 4),
    null("compare --mode trend", "one sine of 5 sd, on even and uneven x", partial(on_other_x, mode="trend"), 4),
    in_red_noise("compare --mode residual-series", red_pair(mode="residual-series"))[0],
    in_red_noise("compare --bayes", red_pair(bayes=True, resamples=500))[0],
    planted(
        "compare",
        "offset of 1, on even and uneven x",
        lambda r: ss.compare([(T, np.sin(T / 40) + noise(r)), (UNEVEN, np.sin(UNEVEN / 40) + 1 + noise(r))]),
        lambda f: (f.classes == 1).any(),
    ),
    *nulls("compare --mode trend", partial(sines, mode="trend", shift=1)),
    *nulls("compare --mode anova", partial(sines, mode="anova")),
    nulls("compare --mode residuals", partial(sines, mode="residuals"), 4)[2],
    null("compare --mode residual-series", "white noise", lambda r: sines(T, noise(r), r, mode="residual-series"), 4),
    null(
        "compare --mode trend --bayes",
        "white noise",
        lambda r: sines(T, noise(r), r, mode="trend", bayes=True, resamples=500),
        3,
    ),
    planted("compare", "offset of 1", lambda r: sines(T, noise(r), r, 1), lambda f: (f.classes == 1).any()),
    planted(
        "compare --mode anova",
        "bump on one of three",
        lambda r: sines(T, noise(r), r, BUMP, mode="anova"),
        lambda f: f.flagged[:, 200].any(),
    ),
    planted("compare --mode residuals", "offset of 1", lambda r: sines(T, noise(r), r, 1, mode="residuals"), any_flag),
    null("circular", "500 uniform angles", lambda r: ss.circular(r.uniform(0, 2 * np.pi, 500)), 6),
    null(
        "circular --kernel wrapped",
        "500 uniform angles",
        lambda r: ss.circular(r.uniform(0, 2 * np.pi, 500), kernel="wrapped"),
        4,
    ),
    *nulls("circular --y", angles, 4),
    *in_red_noise("circular --y", angles),
    planted(
        "circular",
        "500 von Mises about 0",
        lambda r: ss.circular(r.vonmises(0, 4, 500)),
        lambda found: (
            (found.features["kind"] == "peak").sum() == 1
            and (has(found, "peak", 0, 0.4) or has(found, "peak", 6.3, 0.4))
        ),
    ),
    *nulls("bsizer", plain(ss.bsizer), 4),
    *in_red_noise("bsizer", plain(ss.bsizer)),
    *ringing("bsizer", ss.bsizer),
    planted(
        "bsizer",
        "a sine in 15 points, sd 0.05",
        lambda r: ss.bsizer(T[:15], np.sin(T[:15] * np.pi / 7) + 0.05 * noise(r, 15)),
        lambda found: {1, -1} <= set(found.classes[0]),
    ),
    *nulls("posterior", plain(ss.posterior), 4),
    *in_red_noise("posterior", plain(ss.posterior)),
    *ringing("posterior", ss.posterior),
    Case(
        "posterior --blur 7",
        "one spike, sd 0.001: another feature",
        lambda r: others(ss.posterior(T, gaussian(194, 7) + 0.001 * noise(r), blur=7)),
        quick=3,
    ),
    null("posterior --prior rw1", "white noise", lambda r: ss.posterior(T, noise(r), prior="rw1"), 4),
    planted(
        "posterior --blur 7",
        "spikes 12 apart, sd 0.001",
        lambda r: ss.posterior(T, sum(np.exp(-((T - at) ** 2) / 98) for at in (194, 206)) + 0.001 * noise(r), blur=7),
        lambda found: has(found, "peak", 194, 3) and has(found, "peak", 206, 3),
    ),
    *nulls("regressogram", plain(ss.regressogram), 40),
    null(
        "regressogram",
        "4000 points, errors given",
        lambda r: ss.regressogram(np.arange(4000), noise(r, 4000), error=np.ones(4000)),
        0,
    ),
    *in_red_noise("regressogram", plain(ss.regressogram)),
    planted(
        "regressogram",
        "levels 0, 3, 1",
        lambda r: ss.regressogram(T, np.select([T < 130, T < 270], [0, 3], 1) + noise(r)),
        lambda found: has(found, "jump", 129.5, 3) and has(found, "jump", 269.5, 3),
    ),
    *nulls("knots", plain(ss.knots)),
    *in_red_noise("knots", plain(ss.knots)),
    *ringing("knots", ss.knots),
    planted(
        "knots",
        "flat, then rising by 4",
        lambda r: ss.knots(T, np.maximum(T - 200, 0) / 50 + noise(r)),
        lambda f: (f.classes[:, 300] == 1).any(),
    ),
    null("intervals", "200 uniform", lambda r: ss.intervals(r.random(200)), 40),
    null("intervals", "4000 uniform", lambda r: ss.intervals(r.random(4000)), 0),
    null(
        "intervals --calibration block", "200 uniform", lambda r: ss.intervals(r.random(200), calibration="block"), 40
    ),
    null(
        "intervals --target hazard", "200 exponential", lambda r: ss.intervals(r.exponential(size=200), target="hazard")
    ),
    planted(
        "intervals",
        "1000 from N(±2, 1)",
        lambda r: ss.intervals(mixture(r)),
        lambda found: found.features["kind"].tolist() == ["rise", "fall", "rise", "fall"],
    ),
]
