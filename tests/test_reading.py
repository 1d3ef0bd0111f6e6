import gzip
import warnings
from pathlib import Path

import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from astropy.table import Table
from helpers import BANDS, NOMINAL, SHARED, cli, labels_of, refused, small_images, stack_of, write_set

import solarseg_cli
from solarseg_cli.aia.finding import Listing, find_images
from solarseg_cli.aia.observation import read_observation
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.pixels import read_pixels


def assert_same(result, expected, exact=True):
    assert np.mean(result.labels == expected.labels) >= (1 if exact else 0.999)
    for quantity in ("counts", "error", "rate"):
        np.testing.assert_allclose(result.per_band(quantity), expected.per_band(quantity), rtol=0 if exact else 2e-3)


def segment(images, **settings):
    return solarseg_cli.segment(images, k=5, **settings)


@pytest.mark.parametrize("name", ["{band}.FITS", "z{band}.Fts", "é [{band}] x.fit", "{band}.fits.gz"])
def test_names_and_gzip(small, name):
    assert_same(segment(write_set("other", small_images(), name)), segment(small))


def test_any_order_of_files(small):
    assert_same(segment(sorted(small.iterdir(), reverse=True)), segment(small))


def test_other_things_in_the_folder_are_passed_over(small):
    expected, (image, header) = segment(small), small_images()[171]
    for name, change in {"304": {"WAVELNTH": 304}, "euvi": {"TELESCOP": "STEREO", "INSTRUME": "SECCHI"}}.items():
        other = header.copy()
        other.update(change)
        write_set(small, {name: (image, other)})
    write_set(small / "older", small_images())
    for name in ("notes.txt", "broken.fits", "._aia_94.fits", "browse.jp2"):
        (small / name).write_text("not FITS")
    expected.save(small / "product.fits")
    solarseg_cli.smooth(small, sigma=9).save(small / "cube.fits")
    assert_same(segment(small), expected)


def test_all_bands_in_one_file(small):
    hdus = [fits.ImageHDU(image, header) for image, header in small_images().values()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("all.fits", "ignore")
    assert_same(segment("all.fits"), segment(small))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("naming", ["cards", "list", "table"])
def test_cubes_that_name_their_bands(small, axis, naming):
    images, order = small_images(), [171, 94, 335, 131, 211, 193]
    header, exposures = images[211][1], [images[band][1]["EXPTIME"] for band in order]
    hdus = []
    if naming == "cards":
        header.update({f"WAVE{i + 1}": band for i, band in enumerate(order)})
        header.update({f"EXPTIME{i + 1}": exposure for i, exposure in enumerate(exposures)})
    elif naming == "list":
        header.update(BANDS=",".join(map(str, order)), EXPTIMES=" ".join(map(str, exposures)))
    else:
        hdus = [fits.BinTableHDU(Table({"band": order, "exposure": exposures}), name="BANDS")]
    cube = fits.PrimaryHDU(np.stack([images[band][0] for band in order], axis), header)
    fits.HDUList([cube, *hdus]).writeto("cube.fits", "ignore")
    assert_same(segment("cube.fits"), segment(small))
    assert_same(segment("cube.fits", bands=[171, 193]), segment(small, bands=[171, 193]))


def test_a_bare_cube_takes_its_order_from_bands_and_says_so():
    stack = stack_of(small_images())
    fits.writeto("cube.fits", stack[[3, 2, 4]])
    refused(65, ["cube.fits", "3 planes", "--bands"], "segment", "cube.fits", "-o", "x.fits")
    assert (
        "taking them as 193, 171, 211" in cli("segment", "cube.fits", "--bands", "193,171,211", "-o", "x.fits").stderr
    )
    np.testing.assert_array_equal(labels_of("x.fits"), solarseg_cli.segment(stack[2:5], bands=[171, 193, 211]).labels)


def test_one_bands_header_on_a_cube_does_not_set_the_other_exposures():
    images = small_images()
    fits.writeto("cube.fits", stack_of(images), images[94][1], "ignore")
    assert segment("cube.fits").bands["exposure"].tolist() == list(NOMINAL.values())


@pytest.mark.parametrize("how", ["sunpy", "aiapy", "sswidl"])
def test_rates_are_not_divided_twice(small, how):
    images = small_images()
    for image, header in images.values():
        image /= header["EXPTIME"]
        header.update({"sunpy": {"BUNIT": "DN / s"}, "aiapy": {"BUNIT": "ct / s", "EXPTIME": 1.0}}.get(how, {}))
        if how == "sswidl":
            header.update(EXPTIME=1.0, PIXLUNIT="DN", HISTORY="aia_prep.pro Exposure normalization performed")
    assert_same(segment(write_set("rates", images)), segment(small), exact=False)


@pytest.mark.filterwarnings("ignore")
def test_maps_arrays_and_files_saved_by_sunpy(small):
    expected, maps = segment(small), sunpy.map.Map(sorted(small.iterdir()))
    assert_same(segment(maps), expected)
    Path("saved").mkdir()
    for one in maps:
        (one / one.exposure_time if one.unit else one).save(f"saved/{one.wavelength.value}.fits")
    assert_same(segment("saved"), expected)
    rates = [one / one.exposure_time for one in maps]
    np.testing.assert_allclose(*(solarseg_cli.smooth(one).counts for one in (rates, maps)), rtol=2e-7)  # rounding
    assert_same(segment(stack_of(small_images()), exposures=expected.bands["exposure"], pixel_arcsec=2.4), expected)
    maps[0].mask = np.indices(maps[0].data.shape)[0] < 10
    assert ((segment(maps).labels == 0) == maps[0].mask).all()


@pytest.mark.parametrize("quality", [0x40000004, 0x114, "0x40000000", "MISSING"])
def test_harmless_quality(small, quality):
    images = small_images()
    images[94][1]["QUALITY"] = quality
    assert_same(segment(write_set("flagged", images)), segment(small))


def test_a_quality_bit_can_be_tolerated(small):
    images = small_images()
    images[94][1]["QUALITY"] = 0x40200000
    refused(65, ["aia_94.fits", "register flag (bit 21)"], "segment", write_set("flagged", images), "-o", "x.fits")
    assert_same(segment("flagged", ignore_quality=[21]), segment(small))


@pytest.mark.parametrize("filler", [0, -7.5])
def test_registration_filler_is_off_the_detector(filler):
    images = small_images()
    images[193][0][:, -3:] = filler
    images[193][0][:, -4] /= 2
    labels = segment(write_set("filled", images)).labels
    assert not labels[:, -4:].any()
    assert labels[:, :-4].all()


def shared_files():
    paths = [*SHARED.glob("data/*/*.f*ts"), *SHARED.glob("aia/archive-files/*")]
    return [path for path in sorted(paths) if path.name not in ("AIAsynoptic0094.fits", "aia20200207_162100_0193.fits")]


@pytest.mark.shared
def test_every_real_file_is_read_as_astropy_and_sunpy_read_it():
    assert len(shared_files()) == 35
    for path in shared_files():
        with warnings.catch_warnings(action="ignore"):
            image, header = fits.getdata(path, header=True)
            header.update(CTYPE1="HPLN-TAN", CTYPE2="HPLT-TAN")
            wcs = sunpy.map.Map(path).wcs if "idl" not in str(path) else sunpy.map.Map(image, header).wcs
        np.testing.assert_array_equal(read_pixels(scan(path)[-1]), image.astype("f4"))
        frames = Listing(str(path), find_images([path]).frames).open(BANDS).frames
        assert len(frames) == (header["WAVELNTH"] in BANDS)
        if frames:
            seen = read_observation(frames)
            assert seen.present.mean() > 0.99
            np.testing.assert_array_equal(seen.counts[0][seen.present], image.astype("f4")[seen.present])
            assert seen.bands["exposure"][0] == header["EXPTIME"]
            corners = seen.grid.corners()
            world = (np.array(wcs.wcs_pix2world(*corners[:2], 0)) + 180) % 360 - 180
            np.testing.assert_allclose((seen.grid.affine @ corners)[:2], world * 3600, atol=0.06)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("folder", "bands"),
    [
        ("aia/archive-files", BANDS),
        ("data/limb-2010-11-03-idl-maps", BANDS),
        ("data/limb-2010-11-03-jsoc", BANDS[:5]),
        ("data/synoptic-nrt-2024-10-04", BANDS[1:]),
    ],
)
def test_every_real_set_segments(folder, bands):
    cli("segment", SHARED / folder, "--bands", ",".join(map(str, bands)), "-o", "x.fits", "--plot")
    product = solarseg_cli.read_product("x.fits")
    assert np.unique(product.labels).tolist() == list(range(21))
    assert not product.bands["resampled"].any()
    assert abs(sunpy.map.Map("x.fits").observer_coordinate.lat.deg) > 3  # the IDL maps' HGLT_OBS says 0


@pytest.mark.shared
def test_real_filler_and_real_damage():
    data = SHARED / "data"
    late = solarseg_cli.segment(data / "synoptic-nrt-2024-10-04", bands=[171, 193], mask="all", k=2)
    assert not late.labels[400:600, -2:].any()
    assert late.labels[20:-20, 20:-20].all()
    for words, *inputs in [
        (["AIAsynoptic0094.fits", "damaged"], data / "synoptic-nrt-2024-10-04"),
        (["335 is missing", "--bands 94,131,171,193,211"], data / "limb-2010-11-03-jsoc"),
        ([".jp2", "JPEG 2000"], data / "jp2-hole-2013-06-24"),
        (["aia20200207_162100_0193.fits", "cut off"], data / "truncated-download-2020-02-07"),
        (["only band 131"], data / "flare-131-2014-06-11"),
    ]:
        refused(65, words, "segment", *inputs, "-o", "x.fits")


def test_gzipped_rice(small):
    images = {band: ((image * 16).astype("i4"), header) for band, (image, header) in small_images().items()}
    for path in list(write_set("rice", images, hdu=fits.CompImageHDU).iterdir()):
        Path(f"{path}.GZ").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert_same(segment("rice"), segment(write_set("plain", images)))
