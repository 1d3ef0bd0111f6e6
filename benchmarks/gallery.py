"""Run each method's example, keep its figure in docs/images/sizer, and write docs/sizer-gallery.md.

python benchmarks/gallery.py [FAMILY or METHOD...]
"""

import contextlib
import shlex
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from PIL import Image
from timing import ROOT

from solarseg_cli.commands.main import solarseg
from solarseg_cli.pipeline.sizer.registry import Method, methods

PICTURES = ROOT / "docs" / "images" / "sizer"
WIDTH_PX, COLOURS = 800, 64
HEAD = """# Gallery of `sizer`

`python benchmarks/gallery.py` makes this page from the example in each method's help. The tables in
`sample_data/curves` are synthetic. [sizer.md](sizer.md) says which method answers which question.
"""

FLARE = """The flare of 2014 June 11 in 131 Å, courtesy of NASA/SDO and the AIA science team:

![A flare's change over 76 seconds](images/sizer/difference-flare.png)
"""


def draw(method: Method) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("sample_data").symlink_to(ROOT / "sample_data")
        *before, last = (shlex.split(line)[1:] for line in method.example.splitlines())
        for arguments in [*before, last + ["--plot"] * ("--plot" not in last)]:
            if status := solarseg(arguments, standalone_mode=False):
                sys.exit(status)
        with Image.open(Path(last[last.index("-o") + 1]).with_suffix(".png")) as figure:
            picture = figure.convert("RGB")
    picture.thumbnail((WIDTH_PX, 2 * WIDTH_PX), Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(PICTURES / f"{method.name}.png", optimize=True)


def page() -> str:
    parts, shown = [HEAD], [one for one in methods().values() if (PICTURES / f"{one.name}.png").exists()]
    questions = list(dict.fromkeys(one.question for one in shown))
    for question, asking in groupby(
        sorted(shown, key=lambda one: questions.index(one.question)), lambda one: one.question
    ):
        parts.append(f"## {question}\n")
        for one in asking:
            parts.append(f"### `{one.name}`\n\n{one.summary}\n\n```text\n{one.example}\n```\n")
            parts.append(f"![The figure of {one.name}](images/sizer/{one.name}.png)\n")
            parts += [FLARE] * (one.name == "difference")
    return "\n".join(parts)


if __name__ == "__main__":
    PICTURES.mkdir(parents=True, exist_ok=True)
    for method in methods().values():
        if len(sys.argv) == 1 or {method.name, method.family} & set(sys.argv):
            draw(method)
    (ROOT / "docs" / "sizer-gallery.md").write_text(page(), "utf-8")
