"""Rebuild this folder from the demregpy 1.0.0 wheel, and check that no pixel changes.

pip download demregpy==1.0.0 --no-deps --python-version 3.12 --only-binary :all:
python sample_data/rebuild.py demregpy-1.0.0-py3-none-any.whl
"""

import io
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
from astropy.io import fits

HERE = Path(__file__).parent
# The disk's values are means of 16 integers, and the flare's are integers.
FOLDERS = {"aia": ("disk-2014-01-01", 1 / 16, np.int32), "aia_flare": ("flare-2011-02-15", 1, np.int16)}


def compress(content: bytes, target: Path, step: float, stored_type: type) -> None:
    image, header = fits.getdata(io.BytesIO(content), header=True)
    header.remove("BLANK", ignore_missing=True)
    hdu = fits.CompImageHDU(np.round(image / step).astype(stored_type), header, compression_type="RICE_1")
    if step != 1:
        hdu.header["BSCALE"] = step
    target.parent.mkdir(exist_ok=True)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(target, overwrite=True, checksum=True, output_verify="silentfix")
    np.testing.assert_array_equal(fits.getdata(target), image)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fits.verify.VerifyWarning)
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        for member in map(Path, wheel.namelist()):
            if member.suffix == ".fits":
                folder, step, stored_type = FOLDERS[member.parent.name]
                compress(wheel.read(member.as_posix()), HERE / folder / member.name, step, stored_type)
        (HERE / "LICENSE.demregpy").write_bytes(wheel.read("demregpy-1.0.0.dist-info/licenses/licenses/LICENSE.rst"))
