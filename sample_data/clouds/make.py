"""Write the synthetic tables of this folder, which the examples of `solarseg sizer` use."""

from pathlib import Path

import numpy as np

random = np.random.default_rng(0)


def write(name, **columns):
    rows = (
        ",".join(cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row)
        for row in zip(*columns.values(), strict=True)
    )
    Path(__file__).with_name(name).write_text("\n".join([",".join(columns), *rows]) + "\n")


# A peak and a valley, sampled everywhere but in one hole.
x, y = random.uniform(-500, 500, (2, 900))
kept = np.hypot(x + 250, y - 250) > 170
value = 5 + 3 * np.exp(-((x - 200) ** 2 + (y - 150) ** 2) / 2e4) - 2.5 * np.exp(-((y + 230) ** 2) / 1.2e4)
write("stations.csv", x=x[kept], y=y[kept], value=(value + 0.6 * random.normal(size=900))[kept])

# Two belts of events.
write("events.csv", longitude=random.normal(0, 30, 1200), latitude=random.normal(np.resize([-18, 15], 1200), 7))

# Three classes of unlike spread.
for name, count in (("labelled.csv", 450), ("unlabelled.csv", 30)):
    kind = np.arange(count) % 3
    a, b = (np.array([[0, 0], [2.5, 1], [0, 4]])[kind] + random.normal(size=(count, 2)) * (0.6 + 0.5 * kind[:, None])).T
    write(
        name, softness=a, brightness=b, **({"kind": np.array(["hole", "quiet", "active"])[kind]} if count > 30 else {})
    )

# Six correlated bands, of which three matter.
bands = 10 + random.normal(size=(150, 6)) + random.normal(size=(150, 1))
named = {f"rate_{band}": column for band, column in zip((94, 131, 171, 193, 211, 335), bands.T, strict=True)}
write("predictors.csv", **named, irradiance=bands @ [0, 0, 1, 0, -0.5, 0.8] + random.normal(size=150))
