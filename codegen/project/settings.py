"""A project's root, and its settings from `[tool.keras-codegen]` in pyproject.toml."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place, did_you_mean
from codegen.path_errors import why_unreachable
from codegen.project.paths import absolute, read_file
from codegen.render.styles.names import DEFAULT_STYLES, STYLES

SETTINGS_FILE = "pyproject.toml"
TABLE = "keras-codegen"

_LISTS = ("specs", "styles", "modules")
_EXAMPLES = {
    "specs": '["specs"]',
    "output": '"generated"',
    "styles": '["functional", "subclass"]',
    "templates": '"templates"',
    "modules": '["my_package"]',
    "header": '"SPDX-License-Identifier: MIT"',
}


class Settings(NamedTuple):
    """Paths are absolute."""

    root: Path
    specs: tuple[Path, ...]
    output: Path
    styles: tuple[str, ...] = DEFAULT_STYLES
    templates: Path | None = None
    modules: tuple[str, ...] = ()
    header: str = ""
    # Whether pyproject.toml has the table.
    is_configured: bool = False

    def package_folder(self, name: str) -> Path:
        """Return where a package goes. Its name is UTF-8 on disk, in any locale."""
        return self.output / os.fsdecode(name.encode())


def settings_for(paths: Sequence[Path], output: Path | None) -> Settings:
    """Return the settings for a command's SPECS and `-o`, with that output.

    They are those of the current folder's project, unless the paths point at another,
    so that a spec gives the same bytes wherever the command runs.
    """
    here = Path.cwd()
    ours = _project_at(here)
    spec = absolute(paths[0]) if paths else None
    theirs = spec and _project_at(spec if spec.is_dir() else spec.parent)
    if output is None:
        # A configured project inside this folder, as in a monorepo.
        if theirs and theirs.is_configured and theirs.root.is_relative_to(here):
            return theirs
        return ours or _settings(here)
    output = absolute(output)
    around = [one for one in (ours, theirs) if one and output.is_relative_to(one.root)]
    settings = max(around, key=lambda one: len(one.root.parts), default=theirs)
    if not settings and spec and spec.is_relative_to(output.parent):
        settings = _settings(output.parent)
    return (settings or ours or _settings(here))._replace(output=output)


def settings_in(folder: Path) -> Settings:
    """Return the settings of the project whose root is `folder`."""
    return _settings(folder, _read_table(folder / SETTINGS_FILE))


def earlier_settings(now: Settings, content: bytes | None) -> Settings:
    """Return the `specs` and `modules` of an earlier settings file, or else the present ones."""
    path = now.root / SETTINGS_FILE
    try:
        text = (content or b"").decode("utf-8-sig", "replace")
        table = parse_toml(text, path).get("tool", {}).get(TABLE, {})
        lists = {key: table[key] for key in ("specs", "modules") if key in table}
    except (FindingsError, AttributeError, TypeError):
        return now
    if any(any(_setting_errors(key, value, now.root)) for key, value in lists.items()):
        return now
    return _settings(now.root, lists)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib  # Imported late, as a project without settings does not need it.

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, position = str(error).partition(" (at ")
        place = Place(path, *map(int, re.findall(r"\d+", position)))
        raise FindingsError(Finding(f"not valid TOML: {message}", place)) from None


def _read_table(path: Path) -> dict[str, Any] | None:
    """Return this tool's table of a pyproject.toml, checked, or None if it has none."""
    if path.is_symlink() and (reason := why_unreachable(path)):
        raise FindingsError(Finding(f"cannot read the settings: {reason}", Place(path)))
    content = read_file(path) or b""
    if not re.search(rb"keras[-_]codegen", content):
        return None
    text = content.decode("utf-8-sig", "replace")
    tools = parse_toml(text, path).get("tool")
    if not isinstance(tools, dict):
        return None
    if (misspelt := TABLE.replace("-", "_")) in tools:
        message = f"the settings belong in [tool.{TABLE}], not [tool.{misspelt}]"
        raise FindingsError(Finding(message, _place(path, text, misspelt)))
    if TABLE not in tools:
        return None
    if not isinstance(table := tools[TABLE], dict):
        message = f"`tool.{TABLE}` must be a table"
        raise FindingsError(Finding(message, _place(path, text, TABLE)))
    findings = [
        Finding(message, _place(path, text, key, word), help)
        for key, value in table.items()
        for message, word, help in _setting_errors(key, value, path.parent)
    ]
    if findings:
        raise FindingsError(*findings)
    return table


def _project_at(start: Path) -> Settings | None:
    """Find the nearest configured project in the repository, or else a likely root."""
    root = start if (start / "specs").is_dir() else None
    for folder in (start, *start.parents):
        if (table := _read_table(folder / SETTINGS_FILE)) is not None:
            return _settings(folder, table)
        is_repository = (folder / ".git").exists()
        if not root and (is_repository or (folder / SETTINGS_FILE).is_file()):
            root = folder
        if is_repository:
            break
        if not root and folder.name == "specs":
            root = folder.parent
    return _settings(root) if root else None


def _settings(root: Path, table: dict[str, Any] | None = None) -> Settings:
    is_configured = table is not None
    table = {
        key: [value] if key in _LISTS and isinstance(value, str) else value
        for key, value in (table or {}).items()
    }
    return Settings(
        root=root,
        specs=tuple(absolute(root / path) for path in table.get("specs", ["specs"])),
        output=absolute(root / table.get("output", "generated")),
        styles=tuple(table.get("styles", DEFAULT_STYLES)),
        templates=absolute(root / table["templates"]) if "templates" in table else None,
        modules=tuple(table.get("modules", ())),
        header=table.get("header", ""),
        is_configured=is_configured,
    )


def _setting_errors(key: str, value: Any, root: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each mistake's message, the word to point at, and help."""
    if key not in _EXAMPLES:
        known = f"the settings are {', '.join(_EXAMPLES)}"
        yield f"unknown setting `{key}`", key, did_you_mean(key, _EXAMPLES) or known
        return
    example = f"for example: {key} = {_EXAMPLES[key]}"
    items = value if key in _LISTS and isinstance(value, list) else [value]
    if not all(isinstance(item, str) and "\0" not in item for item in items):
        expected = "a list of strings" if key in _LISTS else "a string"
        yield f"`{key}` must be {expected}, got {value!r}", key, example
        return
    if key not in ("modules", "header") and not (items and all(items)):
        yield f"`{key}` must not be empty", key, example
        return
    for item in items:
        if key == "styles" and item not in STYLES:
            known = f"the styles are {', '.join(STYLES)}"
            yield f"unknown style `{item}`", item, did_you_mean(item, STYLES) or known
        elif key == "modules" and not all(map(str.isidentifier, item.split("."))):
            yield f"`{item}` is not the name of a module", item, example
        elif key == "templates" and (reason := why_unreachable(root / item)):
            yield f"cannot read `{item}`: {reason}", item, "correct the path or the link"
        elif key == "templates" and not (root / item).is_dir():
            help = "create the folder or check it out, or remove the setting"
            yield f"there is no templates folder `{item}`", item, help


def _place(path: Path, text: str, *words: str) -> Place:
    """Locate the words in order in the settings table, as tomllib gives no positions."""
    heading = re.search(r"^\s*\[?\s*tool\.[\"']?(keras[-_]codegen)", text, re.M)
    start, length = heading.start(1) if heading else 0, 1
    for word in words:
        pattern = re.compile(rf"#.*|(?<![\w-])({re.escape(word)})(?![\w-])")
        matches = (match for match in pattern.finditer(text, start) if match[1])
        if match := next(matches, None):
            start, length = match.start(), len(word)
    line = text.count("\n", 0, start) + 1
    return Place(path, line, start - text.rfind("\n", 0, start), length)
