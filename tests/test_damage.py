"""Real files, damaged at random. SOLARSEG_TRIES=1000 runs the long form."""

import os
import random
import re
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from click.testing import CliRunner
from helpers import FLARE, cli, process, read_images, refused, small_images, write_set

import solarseg_cli
from solarseg_cli.commands.main import solarseg

TRIES = int(os.environ.get("SOLARSEG_TRIES", "60"))
NONSENSE = [b"0", b"-1", b"1E99", b"1E999", b"nan", b"99999999999", b"'text'", b"T", b"", b"'", b"(1,2)", b"1E-99"]


def cards_of(content):
    starts = range(0, len(content), 80)
    return [at for at in starts if content[at + 8 : at + 10] == b"= " and content[at : at + 80].isascii()]


def damaged(content, rng):
    content, at = bytearray(content), rng.choice(cards_of(content))
    if rng.random() < 0.7:  # most cards are never read, so aim at those that may be
        at = rng.choice([one for one in cards_of(content) if content[one] in b"BCDENPQRTWZ"])
    match rng.choice(["cut", "flip", "flip in card", "blank card", "drop card", "garble", "garble"]):
        case "cut":
            del content[rng.randrange(len(content)) :]
        case "flip":
            for _ in range(rng.randint(1, 4)):
                content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        case "flip in card":
            content[at + rng.randrange(30)] ^= 1 << rng.randrange(8)
        case "blank card":
            content[at : at + 80] = b" " * 80
        case "drop card":
            del content[at : at + 80]
        case "garble":
            content[at + 10 : at + 80] = rng.choice(NONSENSE).rjust(20).ljust(70)
    return bytes(content)


def accepted(victim, *arguments):
    """A refusal is one line, and leaves nothing."""
    Path("out.fits").unlink(missing_ok=True)
    result = CliRunner().invoke(solarseg, [*map(str, arguments), "-o", "out.fits", "-q"], catch_exceptions=False)
    if result.exit_code:
        assert result.exit_code in (2, 65), result.output
        assert len(result.stderr.splitlines()) == 1, result.stderr
        assert victim.parent.name in result.stderr
        assert not Path("out.fits").exists()
    return result.exit_code == 0


def content_of(path):
    product = solarseg_cli.read_product(path)
    return [product.labels, product.segments, product.bands, product.grid, product.viewpoint]


@pytest.mark.parametrize("form", ["compressed", "plain", "gzipped", "no checksums", "compressed, no checksums"])
def test_damaged_images(form):
    paths, folder = sorted(FLARE.iterdir())[:6], Path("damaged")
    if form == "compressed":
        folder.mkdir()
        for path in paths:
            shutil.copyfile(path, folder / path.name)
    else:
        hdu = fits.CompImageHDU if "compressed" in form else fits.PrimaryHDU
        images = {band: (image.astype("i2"), header) for band, (image, header) in read_images(paths).items()}
        write_set(folder, images, "{band}.fits" + ".gz" * (form == "gzipped"), hdu, checksum="no" not in form)
    arguments, rng, refusals = ["segment", folder, "-k", 3, "--starts", 1], random.Random(form), 0
    cli(*arguments, "-o", "whole.fits")
    for _ in range(TRIES):
        victim = rng.choice(sorted(folder.iterdir()))
        whole = victim.read_bytes()
        if form == "gzipped":
            at = rng.randrange(len(whole))
            victim.write_bytes(whole[:at] + rng.choice([b"", bytes([whole[at] ^ 16]) + whole[at + 1 :]]))
        else:
            victim.write_bytes(damaged(whole, rng))
        if not accepted(victim, *arguments):
            refusals += 1
        elif "no checksums" not in form:
            np.testing.assert_equal(content_of("out.fits"), content_of("whole.fits"), err_msg=str(victim))
        victim.write_bytes(whole)
    assert refusals > TRIES / 10


def test_damaged_products(small):
    (victim := Path("damaged/model.fits")).parent.mkdir()
    cli("segment", small, "-k", 3, "-o", victim)
    cli("segment", small, "--model", victim, "-o", "whole.fits")
    whole, rng = victim.read_bytes(), random.Random(0)
    for _ in range(TRIES):
        victim.write_bytes(damaged(whole, rng))
        if accepted(victim, "segment", small, "--model", victim):
            np.testing.assert_equal(content_of("out.fits"), content_of("whole.fits"))
        accepted(victim, "segment", small, "--config", victim)


@pytest.mark.parametrize(
    ("key", "value"),
    [("EXPTIME", "1E99"), ("DSUN_OBS", "30"), ("CRLT_OBS", "30"), ("CRLN_OBS", "999"), ("NAXIS1", "150")],
)
def test_impossible_cards_with_no_checksum(small, key, value):
    content = (victim := small / "aia_211.fits").read_bytes()
    at = content.index(f"{key:8}= ".encode())
    victim.write_bytes(content[: at + 10] + value.encode().rjust(20).ljust(70) + content[at + 80 :])
    refused(65, [victim.name, key.rstrip("1")], "segment", small, "-o", "out.fits")


def limited():
    resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("side", [16_000, 200_000])
def test_a_small_file_that_promises_a_huge_image(side):
    write_set("huge", small_images(), hdu=fits.CompImageHDU)
    for path in Path("huge").iterdir():
        promise = rb"\1" + str(side).encode().rjust(20)
        path.write_bytes(re.sub(rb"(ZNAXIS[12] = ).{20}", promise, path.read_bytes()))
    run = process("segment", "huge", "-o", "out.fits", preexec_fn=limited)
    assert (run.returncode, len(run.stderr.splitlines())) == (65, 1), run.stderr


def test_odd_names_in_a_locale_that_is_not_utf8():
    folder = write_set("Données [2014] (é)", small_images(), "å {band}.fits")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for output in ("résultat [1].fits", "série [1]/"):
        run = process("segment", folder, "-o", output, "-k", 3, "--plot", env=plain)
        assert run.returncode == 0, run.stderr
    assert process("plot", "série [1]", env=plain).returncode == 0
    assert solarseg_cli.read_product("résultat [1].fits").provenance.inputs[0][0] == "å 94.fits"


def test_a_small_mask_that_unpacks_to_a_huge_one(small):
    fits.CompImageHDU(np.zeros((9000, 9000), "u1"), compression_type="GZIP_1", tile_shape=(500, 9000)).writeto(
        "mask.fits"
    )
    refused(65, ["mask.fits", "9000 x 9000", "8192"], "segment", small, "--mask", "mask.fits", "-o", "out.fits")
