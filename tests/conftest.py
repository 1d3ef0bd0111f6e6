import os
import shutil
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from astropy.utils import iers
from helpers import DISK, ROOT, SHARED, cli, small_images, write_set
from hypothesis import settings
from mock_archive import MockArchive, manual_files

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
iers.conf.auto_download = False


def _loopback_only(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost", "::1", socket.gethostname()):
        raise RuntimeError(f"a test tried to reach {arguments[0]}")


sys.addaudithook(_loopback_only)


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
    nowhere = "http://127.0.0.1:9"  # so that no test can reach a real archive
    os.environ.update(SOLARSEG_DATA_DIR=str(tmp_path / "data"), SOLARSEG_BASE_URL=nowhere, SOLARSEG_SSW_URL=nowhere)
    yield
    os.environ.clear()
    os.environ.update(outside)


@pytest.fixture
def archive(_own_folder_and_environment):
    server = MockArchive()
    os.environ.update(server.environment)
    yield server
    server.stop()


@pytest.fixture
def as_in_the_manual(archive):
    """A clone, an archive with a small whole Sun at the times that the manual names, and a degradation table."""
    for name in ("sample_data", "configs"):
        Path(name).symlink_to(ROOT / name)
    archive.files.update(manual_files())
    tables = Path(find_spec("aiapy").origin).parent / "tests" / "data"
    os.environ["SOLARSEG_DEGRADATION_TABLE"] = str(next(tables.glob("aia_V*_response_table.txt")))


@pytest.fixture
def small():
    return write_set("small", small_images())


@pytest.fixture(scope="session")
def disk_product(tmp_path_factory):
    path = tmp_path_factory.mktemp("disk") / "disk.fits"
    cli("segment", DISK, "-o", path)
    return path
