"""The manual's commands and code run as printed."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
pytestmark = pytest.mark.usefixtures("as_in_the_manual")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands_of(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.startswith("solarseg")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_commands(page):
    for line in commands_of(page):
        cli(*shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize(("name", "last_result"), [("python.md", "labels"), ("products.md", "segments")])
def test_code(name, last_result, disk_product):
    Path("disk.fits").symlink_to(disk_product)
    exec("\n".join(blocks(ROOT / "docs" / name, "python")), names := {})
    assert len(names[last_result]) >= 20


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
