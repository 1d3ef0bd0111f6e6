"""The correction of a long series for AIA's lost sensitivity."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from solarseg_cli.aia.degradation import read_degradation_table
from solarseg_cli.digests import file_digest
from solarseg_cli.evolution.regions import INTENSITIES
from solarseg_cli.pipeline.plan import SAME_SENSITIVITY
from solarseg_cli.products.series import RATES, Series


def is_long(series: Series) -> bool:
    return bool(series.correction or series.times[-1] - series.times[0] > np.timedelta64(SAME_SENSITIVITY))


def corrected(series: Series, path: Path) -> Series:
    """To the sensitivity at the start of the mission. The columns are changed in place."""
    table, digest, products = read_degradation_table(path), file_digest(path), series.products
    due = np.flatnonzero(~products["corrected"] | (digest != series.correction))
    rows = (due[:, None] * (series.k + 1) + np.arange(series.k + 1)).ravel()
    shares = []
    for band in series.bands:
        stored, factors = products[f"sensitivity_{band}"], np.ones(len(series.times))
        wanted = [table.sensitivity(band, time) for time in series.times[due].tolist()]
        factors[due], stored[due] = stored[due] / wanted, wanted
        by_row = factors[due].repeat(series.k + 1)
        for name in RATES:
            series.series[f"{name}_{band}"][rows] *= by_row
        shares.append(series.series[f"phi_{band}"][rows] * by_row)
        if band == series.band:
            by_region = factors[np.searchsorted(series.times, series.regions["time"])]
            for name in (*INTENSITIES, "variance"):
                series.regions[name] *= by_region ** (1 + (name == "variance"))
    for band, share in zip(series.bands, shares / np.sum(shares, axis=0), strict=True):
        series.series[f"phi_{band}"][rows] = share
    products["corrected"][:] = True
    record = [] if digest == series.correction else [(path.name, digest)]
    provenance = replace(series.provenance, inputs=[*series.provenance.inputs, *record])
    return replace(series, correction=digest, provenance=provenance)
