"""The manual's commands and code run as printed."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
pytestmark = pytest.mark.usefixtures("as_in_the_manual")


def blocks(page):
    """Its shell and Python blocks. What cannot be run as it stands is marked as text."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_commands_and_code(page, disk_product):
    if page.name == "products.md":
        shutil.copy(disk_product, "disk.fits")
    names = {}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
            continue
        for words in filter(
            None, (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
        ):
            assert words[0] == "solarseg"
            cli(*words[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
