import gzip
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from helpers import COMMAND, DISK, cli, process, refused, small_images, snapshot, write_set


def refuses(status, words, *arguments):
    refused(status, words, "segment", *arguments, "-o", "out.fits")


def test_missing_repeated_and_single_bands(small):
    paths = sorted(small.iterdir())
    refuses(65, ["band 131 is missing", "--bands 94,171,193,211,335"], *paths[1:])
    refuses(65, ["aia_131.fits", "only band 131"], paths[0])
    (small / "copy.fits").write_bytes(paths[0].read_bytes())
    refuses(65, ["copy.fits", "aia_131.fits", "repeated"], small)
    refuses(65, ["nothing.fits", "No such file"], "nothing.fits")
    Path("empty").mkdir()
    refuses(65, ["empty", "no AIA image"], "empty")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"T_OBS": "2014-01-01T00:02:07Z"}, "too far"),
        ({"T_OBS": "2013-01-01T00:00:07Z"}, "too far"),
        ({"T_OBS": "noon"}, "cannot read the time"),
        ({"T_OBS": "", "DATE-OBS": ""}, "no time"),
        ({"CRPIX1": 400}, "different field"),
        ({"CDELT1": 0.6, "CDELT2": 0.6}, "different"),
        ({"CDELT1": 0.0}, "square"),
        ({"CTYPE1": "CRLN-CAR"}, "no helioprojective"),
        ({"QUALITY": 0x40010000}, "dark frame"),
        ({"QUALITY": 1 << 13}, "eclipse"),
        ({"QUALITY": -(1 << 31)}, "no image"),
        ({"IMG_TYPE": "DARK"}, "dark frame"),
        ({"ACS_ECLP": "YES"}, "eclipse"),
        ({"EXPTIME": 0.0}, "exposure is 0"),
        ({"EXPTIME": "nan"}, "no EXPTIME"),
        ({"EXPTIME": "long"}, "not a number"),
        ({"BUNIT": "erg/s"}, "must be DN"),
    ],
)
@pytest.mark.parametrize("band", [94, 193])
def test_bad_headers(band, change, cause):
    images = small_images()
    images[band][1].update(change)
    refuses(65, [f"aia_{band}.fits", cause], write_set("set", images))


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_blank_frame(value):
    images = small_images()
    images[171][0][:] = value
    refuses(65, ["aia_171.fits", "dark or blank"], write_set("set", images))


def flipped(content):
    return content[:-5000] + bytes([content[-5000] ^ 4]) + content[-4999:]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:4000], "cut off"),
        (lambda content: content[:-9000], "cut off"),
        (lambda content: gzip.compress(content)[:-9000], "cut off"),
        (lambda content: flipped(gzip.compress(content)), "damaged"),
        (flipped, "damaged"),
        (lambda content: b"wavelength,counts\n", "not a FITS file"),
        (lambda content: b"\n<html>Sorry</html>", "web page"),
        (lambda content: b"\x00\x00\x00\x0cjP  \r\n\x87\n", "JPEG 2000"),
        (lambda content: content.replace(b"NAXIS1  =           ", b"NAXIS1  = 9999999999".ljust(20), 1), "header"),
    ],
)
@pytest.mark.parametrize("hdu", [fits.PrimaryHDU, fits.CompImageHDU])
def test_damaged_files_named_or_in_a_folder(hdu, damage, cause):
    images = {band: (image.astype("i2"), header) for band, (image, header) in small_images().items()}
    folder = write_set("set", images, hdu=hdu, checksum=True)
    victim = folder / "aia_193.fits"
    victim.write_bytes(damage(victim.read_bytes()))
    refuses(65, ["aia_193.fits", cause], folder)
    refuses(65, ["aia_193.fits", cause], *folder.iterdir())


@pytest.mark.parametrize(
    ("status", "words", "options"),
    [
        (65, ["small", "mask is empty"], ["--mask", "off-limb"]),
        (65, ["small", "runs off", "0:160,0:120"], ["--cutout", "100:200,0:50"]),
        (65, ["small", "runs off", "arcsec"], ["--cutout", "2000:2100,0:50arcsec"]),
        (65, ["small", "k = 20", "(9)"], ["--cutout", "0:3,0:3"]),
        (65, ["nothing.fits", "No such file"], ["--mask", "nothing.fits"]),
        (65, ["aia_94.fits", "not a solarseg segmentation"], ["--model", "small/aia_94.fits"]),
        (2, ["--beta 0", "above 0"], ["--beta", 0]),
        (2, ["--beta nan"], ["--beta", "nan"]),
        (2, ["--gamma -1"], ["--gamma", -1]),
        (2, ["-k 0"], ["-k", 0]),
        (2, ["-k 2.5"], ["-k", 2.5]),
        (2, ["--sigma -1"], ["--sigma", -1]),
        (2, ["--sigma 3deg"], ["--sigma", "3deg"]),
        (2, ["--bands 171", "two or more"], ["--bands", 171]),
        (2, ["--bands 171,304"], ["--bands", "171,304"]),
        (2, ["--mask dsik"], ["--mask", "dsik"]),
        (2, ["--cutout", "low to high"], ["--cutout", "50:10,0:50"]),
    ],
)
def test_bad_options(small, status, words, options):
    refuses(status, words, small, *options)


def test_k_above_the_distinct_pixels_of_a_smoothed_flat_field():
    images = small_images()
    for band, (image, _) in images.items():
        image[:] = band
    refuses(65, ["flat", "k = 2 is above the number of distinct pixels (1)"], write_set("flat", images), "-k", 2)


def test_bad_products(small, disk_product):
    cli("segment", small, "-o", "a.fits")
    refused(65, ["a.fits", "disk.fits", "not on the grid"], "compare", "a.fits", disk_product)
    refuses(65, ["a.fits", "no segment 44"], small, "--mask", "a.fits:1,44")
    refuses(65, ["a.fits", "not an AIA image"], "a.fits")
    refused(65, ["aia_94.fits", "not a solarseg product"], "plot", small / "aia_94.fits")
    whole = Path("a.fits").read_bytes()
    for content, cause in [
        (whole[:-5760], "cut off"),
        (whole.replace(b"counts_94", b"counts_95"), "damaged"),
        (whole.replace(b"SEGFMT  =                    1", b"SEGFMT  =                    2"), "format version 2"),
    ]:
        Path("b.fits").write_bytes(content)
        refused(65, ["b.fits", cause], "plot", "b.fits")


def test_unwritable_outputs(small):
    Path("file").touch()
    os.mkfifo("pipe.fits")
    for output, cause in [
        ("no/x.fits", "no folder"),
        ("file/x.fits", "no folder"),
        ("pipe.fits", "not a regular file"),
    ]:
        refused(74, [output, cause], "segment", small, "-o", output, "--overwrite")
    refused(2, ["x.png", ".fits"], "segment", small, "-o", "x.png")


def test_no_command_overwrites_its_input(small):
    cli("segment", small, "-o", "a.fits")
    cli("smooth", small, "-o", "cube.fits")
    Path("link.fits").symlink_to(small / "aia_94.fits")
    for arguments in [
        ("segment", small, "-o", small / "aia_94.fits"),
        ("smooth", small, "-o", "link.fits"),
        ("segment", "cube.fits", "-o", "cube.fits"),
        ("segment", small, "--model", "a.fits", "-o", "a.fits"),
        ("segment", small, "--mask", "a.fits:1,2", "-o", "a.fits"),
        ("segment", small, "--config", "a.fits", "-k", 3, "-o", "a.fits"),
        ("compare", "a.fits", "a.fits", "-o", "a.fits"),
    ]:
        refused(74, ["is an input"], *arguments, "--overwrite")


@pytest.mark.parametrize("command", ["segment", "smooth"])
def test_a_full_disk_leaves_the_old_product(small, command):
    cli(command, small, "-o", "x.fits")
    before = snapshot(Path.cwd())
    result = process(
        *(command, small, "-o", "x.fits", "--sigma", 2, "--overwrite"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (result.returncode, result.stderr.count("\n")) == (74, 1), result.stderr
    assert "x.fits: cannot write" in result.stderr
    assert snapshot(Path.cwd()) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_write_leaves_nothing(stop):
    def deliver_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job starts with it ignored

    run = subprocess.Popen(
        [*COMMAND, "smooth", DISK, "-o", "x.fits"], stderr=subprocess.PIPE, preexec_fn=deliver_signals
    )
    while run.poll() is None and not os.listdir():
        time.sleep(0.001)
    run.send_signal(stop)
    assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == 128 + stop
    assert not os.listdir()
