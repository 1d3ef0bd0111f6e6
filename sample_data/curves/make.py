"""Write the example tables for `solarseg sizer` beside this script. They are all synthetic."""

from pathlib import Path

import numpy as np

random = np.random.default_rng(0)
t = np.arange(400)
times = np.datetime64("2015-02-26T20:00:00") + t * np.timedelta64(24, "s")


def write(name, **columns):
    cells = [[f"{v:.5g}" if isinstance(v, float) else str(v) for v in column] for column in columns.values()]
    lines = [",".join(columns).replace("_deg", " (deg)"), *map(",".join, zip(*cells, strict=True))]
    Path(__file__).with_name(f"{name}.csv").write_text("\n".join(lines) + "\n")


def noise(sd=1.0, size=400):
    return random.normal(0, sd, size)


flare = np.where(t < 142, np.exp(-(((t - 142) / 8) ** 2) / 2), np.exp(-(t - 142) / 60))
write("flare", time=times, rate_171=(300 + 60 * flare + noise(6)).round(1))
exposure = np.where((t > 250) & (t < 330), 1.0, 2.9)
spiked = 300 + 60 * flare + noise(6) + (random.random(400) < 0.05) * random.uniform(80, 400, 400)
counts = random.poisson(exposure * (0.7 + 2.5 * flare))
write("flare-noisy", time=times, truth=300 + 60 * flare, spiked=spiked.round(1), counts=counts, exposure=exposure)
write("ratios", ratio=(np.where(random.random(1000) < 0.4, 0.6, 1.1) + noise(0.12, 1000)).round(4))
write("few", day=np.arange(15), index=(np.sin(np.arange(15) * np.pi / 7) + noise(0.05, 15)).round(3))
write(
    "blurred", pixel=t[:200], intensity=sum(np.exp(-((t[:200] - at) ** 2) / 98) for at in (94, 106)) + noise(0.001, 200)
)
write("flicker", second=np.arange(1000), rate=(50 + np.linspace(1, 5, 1000) * noise(1, 1000)).round(2))
write("steps", frame=t, level=(np.select([t < 130, t < 270], [20, 27], 21) + noise()).round(2))
write("onset", frame=t, level=(0.1 * t + 0.2 * np.maximum(t - 130, 0) - 6 * (t > 300) + noise()).round(2))
write(
    "pair",
    time=times,
    east=(np.sin(t / 40) + noise(0.4)).round(2),
    west=(np.sin(t / 40) + 1.5 * flare + noise(0.4)).round(2),
)
lives = np.where(random.random(1500) < 0.5, random.exponential(10, 1500), 12 + noise(1.5, 1500))
cut = random.exponential(30, 1500)
write("lifetimes", hours=np.minimum(lives, cut).round(3), event=(lives <= cut).astype(int))
angles = np.concatenate([random.vonmises(0, 8, 300), random.vonmises(2.4, 10, 200), random.uniform(0, 2 * np.pi, 100)])
write("angles", angle_deg=(np.degrees(angles) % 360).round(1))
radius, latitude = random.uniform(0, 1, 600), random.uniform(-60, 60, 600)
rate = 200 + 150 * radius**4 + 80 * np.exp(-(((np.abs(latitude) - 20) / 12) ** 2)) + noise(40, 600)
slope = 0.8 + 0.6 * np.exp(-(((radius - 0.5) / 0.12) ** 2))
write(
    "pixels",
    radius=radius.round(3),
    latitude=latitude.round(1),
    rate_171=rate.round(1),
    rate_193=(slope * rate + noise(8, 600)).round(1),
)
