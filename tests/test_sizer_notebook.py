"""`sizer` on data in memory, and what its result shows in a notebook."""

from datetime import datetime, timedelta

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable
from astropy.time import Time
from astropy.timeseries import TimeSeries
from helpers import ROOT, cli

from solarseg_cli import SolarsegError, plot, read_product, scalespace, sizer

DAYS = pd.date_range("2021-01-01", periods=200)
X = np.arange(200.0)
Y = 5 * np.exp(-((X - 90) ** 2) / 200) + np.random.default_rng(0).normal(0, 0.5, 200)
SALES = pd.DataFrame({"day": DAYS, "sales": Y})
GAP = X == 7


def same(one, other):
    np.testing.assert_array_equal(one.classes, other.classes)
    np.testing.assert_allclose(one.statistic, other.statistic, rtol=1e-6)


@pytest.mark.parametrize(
    "inputs",
    [
        [SALES],
        [SALES[["sales", "day"]].assign(shop="north")],
        [SALES.set_index("day")],
        [SALES.set_index("day").sales],
        [SALES.set_index("day").to_period().sales],
        [pd.Series(Y, DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"))],
        [SALES.convert_dtypes()],
        [SALES.assign(day=DAYS.date)],
        [SALES.astype({"day": str})],
        [SALES.to_records(index=False)],
        [SALES.day, SALES.sales],
        [DAYS.to_numpy("M8[ns]"), Y],
        [list(DAYS.to_pydatetime()), Y.tolist()],
        [{"day": DAYS, "sales": Y}],
        [TimeSeries(time=Time(DAYS.to_numpy()), data={"sales": Y * u.m})],
    ],
)
def test_data_in_memory_give_what_the_saved_table_does(inputs):
    SALES.to_csv("sales.csv", index=False)
    found = sizer("regression", *inputs)
    same(found.map, sizer("regression", "sales.csv").map)
    (peak,) = found.features.itertuples()
    assert abs(peak.position - DAYS[90]) < timedelta(days=2)
    assert peak.start < peak.position < peak.end
    assert timedelta(days=1) < peak.scale_min < peak.scale_max < timedelta(days=200)


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"x": X, "y": pd.Series(Y, dtype="Float64").mask(GAP)}),
        pd.DataFrame({"x": X, "y": pd.Series(Y, dtype=object).mask(GAP, None)}),
        QTable({"x": X * u.nm, "y": MaskedColumn(Y, mask=GAP)}),
        {"x": np.ma.array(X.astype(int), mask=GAP), "y": Y},
        pd.Series(Y)[~GAP],
    ],
)
def test_missing_values(data):
    same(sizer("regression", data).map, scalespace.regression(X[~GAP], Y[~GAP]))


def test_groups_get_a_map_each():
    shops = pd.concat([SALES.assign(shop=2), SALES.assign(shop=10, sales=-Y)])
    features = sizer("regression", shops, groups="shop").features
    assert features[["curve", "kind"]].to_numpy().tolist() == [["2", "peak"], ["10", "trough"]]
    assert "no significant feature in curve b" in repr(
        sizer("regression", {"x": X, "a": Y, "b": Y[:20].tolist() * 10}, y="a,b", bandwidths=30)
    )
    same(sizer("regression", shops, groups="shop", label=2).map, sizer("regression", SALES).map)


def test_an_index_is_not_the_sample():
    same(sizer("density", pd.Series(Y, DAYS)).map, scalespace.density(Y))


def test_the_provenance_identifies_the_data():
    first, again = (sizer("regression", SALES.assign(shop="north")) for _ in range(2))
    assert first.provenance == again.provenance
    assert sizer("regression", SALES.assign(shop="north", sales=Y + GAP)).provenance.recipe != first.provenance.recipe
    assert len({sizer("regression", SALES, error=np.full(200, sd)).provenance.recipe for sd in (1, 2)}) == 2
    SALES.to_csv("sales.csv", index=False)
    assert f"{first}\n" == cli("sizer", "regression", "sales.csv").stdout
    assert "sales against day" in repr(first)
    first.save("m.fits")
    assert repr(read_product("m.fits")) == repr(first)
    pd.testing.assert_frame_equal(read_product("m.fits").features, first.features)


def test_options_as_python_values():
    week = scalespace.regression(86400 * X, Y, bandwidths=[7 * 86400], grid=(86400, 150 * 86400, 150))
    places = (datetime(2021, 1, 2), DAYS[150]), DAYS.to_numpy("M8[ns]")[[1, 150]], Time(DAYS.to_numpy()[[1, 150]])
    for width, (start, stop) in zip((pd.Timedelta("7D"), np.array([1], "m8[W]"), [7] * u.d), places, strict=True):
        same(sizer("regression", SALES, bandwidths=width, grid=(start, stop, 150)).map, week)


def test_errors_as_a_number_a_column_or_an_array():
    expected = scalespace.regression(X, Y, error=np.full(200, 2.0))
    pd.DataFrame({"a": X, "b": Y}).to_csv("t.csv", index=False)
    same(sizer("regression", "t.csv", error=2).map, expected)
    same(sizer("regression", "t.csv", error=[2] * 200).map, expected)
    same(sizer("regression", {"sd": [2] * 200, "a": X, "b": Y}, error="sd").map, expected)
    same(sizer("regression", X, Y, np.full(200, 2)).map, expected)
    same(sizer("regression", x=X, y=Y, error="2.0").map, expected)


def test_durations_as_x():
    found = sizer("regression", DAYS - DAYS[0], Y)
    assert abs(found.features.position[0] - timedelta(days=90)) < timedelta(days=2)
    assert "peak at 89.8 d, " in repr(found)


def test_a_series_from_track():
    path = ROOT / "tests" / "stored" / "format-1" / "series.fits"
    options = {"x": "hpc_x", "hdu": "regions", "groups": ["all in one"] * 17}
    same(sizer("density", read_product(path), **options).map, sizer("density", path, **options).map)


def test_a_product_in_memory():
    (stored := sizer("regression", SALES)).save("m.fits")
    found = sizer("distance", stored, "m.fits")
    assert found.map.info["distance"] == 0
    assert found.provenance.inputs[0] == ("ScaleSpaceMap 1 in memory", stored.provenance.recipe)


def test_arrays_beside_a_matrix():
    matrix = np.random.default_rng(1).normal(size=(200, 3))
    found = sizer("lasso", matrix, 3 * matrix[:, 1] + Y / 10)
    assert found.features.sort_values("scale_max").predictor.iloc[-1] == "2"
    found = sizer(
        "classify",
        matrix[:, :2],
        np.tile([[2.0, 0], [-2, 0]], (2, 1)),
        groups=np.where(matrix[:, 0] > 0, "right", "left"),
    )
    assert found.features.label.tolist() == ["right", "left"] * 2


def test_an_image_in_memory():
    image = np.random.default_rng(0).normal(size=(48, 48)) + 4 * np.exp(
        -((X[:48, None] - 20) ** 2) / 20 - (X[:48] - 30) ** 2 / 20
    )
    np.save("image.npy", image)
    options = {"bandwidths": [2], "error": np.ones((48, 48)), "mask": [np.ones((48, 48), bool), "all"]}
    found, again = (sizer("s3", image, **options) for _ in range(2))
    np.testing.assert_array_equal(found.map.classes, sizer("s3", "image.npy", bandwidths=[2], error=1).map.classes)
    assert found.features.query("kind == 'peak'")[["x", "y"]].to_numpy() == pytest.approx(np.array([[30, 20]]), abs=1)
    assert found.provenance == again.provenance
    assert repr(found).splitlines()[1].startswith("peak at (")
    with pytest.raises(SolarsegError, match=r"^array in memory: "):
        sizer("s3", image[:2, :2])


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ([X, Y[1:]], {}, "x has 200, y has 199"),
        ([SALES.day, SALES.sales[::-1]], {}, "different indices"),
        ([SALES], {"y": "sale"}, "<DataFrame>: there is no column 'sale'"),
        ([SALES], {"bandwidth": 3}, "no option 'bandwidth'; it has .*bandwidths"),
        ([SALES], {"bandwidths": [7, 14]}, "bare number 7.* 7d"),
        ([SALES.assign(sales=np.nan)], {}, "'sales' is empty"),
        ([SALES[:0]], {}, "no rows"),
        ([X, Y, Y, Y], {}, "4 plain arrays"),
        ([None], {}, "NoneType"),
        ([], {}, "needs data"),
    ],
)
def test_refusals(inputs, options, words):
    with pytest.raises(SolarsegError, match=words):
        sizer("regression", *inputs, **options)


@pytest.mark.parametrize("x", [DAYS.to_numpy(), DAYS.tz_localize("UTC"), list(DAYS.date), (DAYS - DAYS[0]).to_numpy()])
def test_functions_on_arrays_refuse_dates(x):
    with pytest.raises(SolarsegError, match=r"sizer\(\)"):
        scalespace.regression(x, Y)


@pytest.mark.parametrize("options", [{"bandwidths": ["7d"]}, {"grid": (*DAYS.to_numpy()[[0, 99]], 50)}])
def test_functions_on_arrays_refuse_dated_options(options):
    with pytest.raises(SolarsegError, match=r"sizer\(\)"):
        scalespace.regression(X, Y, **options)


def test_a_bare_map_explains_and_draws_itself():
    found = scalespace.regression(X, Y)
    assert repr(found) == repr(sizer("regression", X, Y)).replace(" y against x;", "")
    assert float(repr(found).split("peak at ")[1].split(",")[0]) == pytest.approx(90, abs=2)
    figure = plot(found)
    np.testing.assert_array_equal(figure.axes[1].collections[0].get_array(), found.classes)
    assert figure._repr_png_().startswith(b"\x89PNG")
