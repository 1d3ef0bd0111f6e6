import os
import shutil

import pytest
from astropy.utils import iers
from helpers import DISK, SHARED, cli, small_images, write_set
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
iers.conf.auto_download = False


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("there is no ../shared")
    if item.get_closest_marker("fitsverify") and not shutil.which("fitsverify") and not os.environ.get("CI"):
        pytest.skip("fitsverify is not installed")


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outside = dict(os.environ)
    for name in [name for name in outside if name.startswith("SOLARSEG_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(outside)


@pytest.fixture
def small():
    return write_set("small", small_images())


@pytest.fixture(scope="session")
def disk_product(tmp_path_factory):
    path = tmp_path_factory.mktemp("disk") / "disk.fits"
    cli("segment", DISK, "-o", path)
    return path
