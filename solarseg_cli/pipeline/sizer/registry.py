"""How a method is offered to the command and the API. This and each family's ``methods`` must not import numpy."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline import parsing

if TYPE_CHECKING:
    from solarseg_cli.fitsfiles.tables import Table

FAMILIES = ("curves", "timeseries", "images")  # subpackages of this one


@dataclass(frozen=True)
class Option:
    """``--name``. Its value reaches the method's function as the keyword of that name, unless it is left open.

    The role says what the value is to ``tabular.run``: a column's name, a length or a place along x (which may be
    a duration or a time), or a setting that is not for the function.
    """

    name: str
    help: str
    parse: Callable[[str], Any] = str  # raises ValueError with what the value must be
    default: str | None = None  # as it would be typed
    metavar: str = ""
    role: Literal["value", "column", "length", "place", "own"] = "value"
    flag: bool = False
    multiple: bool = False  # may be repeated, and gives a tuple; the same for all options of one name
    required: bool = False
    optional: bool = False  # for --y: a method that also takes x alone
    recorded: bool = True  # in the product and its recipe

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_")

    def but(self, **changes: Any) -> "Option":
        return replace(self, **changes)


@dataclass(frozen=True)
class Method:
    """Functions are named as "module:function" within solarseg_cli, so that they load only when they run."""

    name: str
    question: str  # its heading in the help
    summary: str  # one line
    about: str  # its own help
    example: str  # lines that run in a clone; the last makes the gallery's figure
    function: str  # on arrays; returns a ScaleSpace
    options: tuple[Option, ...]
    run: str = "pipeline.sizer.tabular:run"  # Request -> ScaleSpace
    sources: str = "pipeline.sizer.runs:named_files"  # Request -> the files that it reads
    command: str = "pipeline.sizer.runs:run_sizer"  # as that function; gives the summary
    words: str = "scalespace.words:in_words"  # summary -> lines for stdout
    family: str = field(default="", compare=False)  # filled in here; its ``drawing.figure_of`` draws the product


def load(name: str) -> Any:
    return resolve_name(f"solarseg_cli.{name}")


@cache
def methods() -> dict[str, Method]:
    """Every family's METHODS."""
    listed = [(family, one) for family in FAMILIES for one in load(f"pipeline.sizer.{family}.methods:METHODS")]
    return {one.name: replace(one, family=family) for family, one in listed}


def method_named(name: str) -> Method:
    if name.lower() not in methods():
        close = difflib.get_close_matches(name.lower(), methods(), 1)
        hint = f"did you mean {close[0]!r}?" if close else "solarseg sizer --help lists them"
        raise UsageError(f"there is no method {name!r}; {hint}")
    return methods()[name.lower()]


@dataclass(frozen=True)
class Request:
    """One run. ``settings`` is as typed, by option name; ``values`` is parsed, by keyword. Both have the defaults."""

    method: Method
    inputs: tuple[str, ...]
    settings: Mapping[str, Any]
    values: Mapping[str, Any]
    files: tuple[Path, ...] = ()  # from the method's ``sources``
    tables: Mapping[str, "Table"] = field(default_factory=dict)  # the inputs that are in memory, by name


def _typed(value: Any) -> str:
    return ",".join(map(_typed, value)) if isinstance(value, list | tuple) else str(value).strip()


def make_request(name: str, inputs: tuple[str, ...], given: Mapping[str, Any]) -> Request:
    """``given`` is by keyword, as text, numbers or lists of those."""
    method, settings, values = method_named(name), dict[str, Any](), dict[str, Any]()
    if unknown := given.keys() - {option.keyword for option in method.options}:
        known = ", ".join(option.keyword for option in method.options)
        raise UsageError(f"{method.name} has no option {min(unknown)!r}; it has {known}")
    for option in method.options:
        value = given.get(option.keyword)
        if option.flag:
            settings[option.name] = values[option.keyword] = parsing.parsed(option.name, value or False, parsing.flag)
            continue
        if parsing.is_unset(value):
            value = option.default
        if value is None:
            if option.required:
                raise UsageError(f"{method.name} needs --{option.name}")
            continue
        parts = value if option.multiple and isinstance(value, list | tuple) else [value]
        texts = [_typed(part) for part in parts]
        parsed = [parsing.parsed(option.name, text, option.parse) for text in texts]
        settings[option.name] = texts if option.multiple else texts[0]
        values[option.keyword] = tuple(parsed) if option.multiple else parsed[0]
    recorded = {option.name for option in method.options if option.recorded}
    return Request(method, inputs, {name: one for name, one in settings.items() if name in recorded}, values)
