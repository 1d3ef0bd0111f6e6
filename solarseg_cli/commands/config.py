"""--config: a YAML file with a section per command, or an earlier product."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import click
import yaml

from solarseg_cli.commands.options import top_command
from solarseg_cli.digests import reading
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.archiving import ARCHIVE_PARSERS, split_options
from solarseg_cli.pipeline.settings import PARSERS, checked

MAX_BYTES = 100_000  # a full config is under 1 kB
NO_VALUE = ("", "~", "null", "none")


class TextLoader(yaml.BaseLoader):
    """Leaves every value as text, as on the command line; YAML's own types would read 10:20 as 620."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            raise yaml.YAMLError(f"{max(keys, key=keys.count)!r} is given twice")
        return mapping


def _unknown(path: Path, what: str, name: str, known: Iterable[str]) -> UsageError:
    close = difflib.get_close_matches(name, list(known), 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
    return UsageError(f"{path}: unknown {what} {name!r}; {hint}")


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    """Those of a group are all that any of its members takes."""
    if isinstance(command, click.Group):
        ctx = click.get_current_context()
        members = filter(None, (command.get_command(ctx, name) for name in command.list_commands(ctx)))
        return {name: one for member in members for name, one in _parameters(member).items()}
    options = [one for one in command.params if isinstance(one, click.Option) and one.name != "config"]
    return {max(one.opts, key=len).lstrip("-"): one for one in options}


def _check(path: Path, name: str, value: Any) -> None:
    """Here, where the message can name the file."""
    try:
        split_options({name: value})
        checked({name: value} if name in PARSERS else {})
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _defaults(path: Path, command: click.Command, section: Any) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise UsageError(f"{path}: the section {command.name!r} must hold lines such as 'sigma: 5', indented")
    parameters = _parameters(command)
    defaults: dict[str, Any] = {}
    for key, value in section.items():
        parameter = parameters.get(key.lower().replace("_", "-").lstrip("-"))
        if parameter is None:
            raise _unknown(path, f"{command.name} option", key, parameters)
        values = value if isinstance(value, list) else [value]
        if any(isinstance(one, dict | list) for one in values):
            raise UsageError(f"{path}: {key} must be one value or a plain list")
        if value == [] and command.name == "tune":  # an empty grid is a fault, where no bits or masks are not
            defaults[str(parameter.name)] = ""
        if texts := [str(one) for one in values if str(one).lower() not in NO_VALUE]:
            if command.name in ("segment", "smooth", "fetch"):
                _check(path, str(parameter.name), texts if parameter.multiple else ",".join(texts))
            defaults[str(parameter.name)] = texts if parameter.multiple else ",".join(texts)
    return defaults


def _product_settings(path: Path, command: click.Command) -> dict[str, Any]:
    from solarseg_cli.products import store

    with store.open_product(path, verify=False) as product:
        settings = store.read_provenance(product).settings
    if settings.get("model"):
        settings = {**settings, "model": str(path.parent / settings["model"])}  # a series names its own model.json
    return {key: value for key, value in settings.items() if key in _parameters(command)}


def read_config(path: Path, ctx: click.Context) -> dict[str, Any]:
    """The current command's defaults. Every section is checked, so that a misspelling shows at once."""
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if content.startswith(b"SIMPLE  ="):
        return _defaults(path, ctx.command, _product_settings(path, ctx.command))
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path}: a config file is at most {MAX_BYTES:,} bytes")
    try:
        sections = yaml.load(content, TextLoader) or {}
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply; a config has sections, options and plain lists") from None
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise UsageError(f"{path}: this is not valid YAML ({cause})") from None
    if not isinstance(sections, dict):
        raise UsageError(f"{path}: a config needs a section for each command, such as 'segment:'")
    root = ctx.find_root()
    group = cast(click.Group, root.command)
    own = top_command(ctx)
    names, defaults = group.list_commands(root), {}
    for key, section in sections.items():
        name = key.lower()
        if name in _parameters(ctx.command) and name not in names:
            raise UsageError(f"{path}: {key!r} must stand, indented, under a section such as '{own}:'")
        if (command := group.get_command(root, name)) is None:
            raise _unknown(path, "section", key, names)
        defaults[name] = _defaults(path, command, section or {})
    shared = {name: value for name, value in defaults.get("fetch", {}).items() if name in ARCHIVE_PARSERS}
    return shared | defaults.get(own, {})
