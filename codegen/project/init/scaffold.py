"""Sets up a project. It adds to existing files, and changes nothing in them."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.project.atomic_files import write_file
from codegen.project.discovery import SUFFIXES, find_specs
from codegen.project.init.hook_entry import CONFIG_FILE, hook_entry, with_hook
from codegen.project.paths import absolute, read_file
from codegen.project.settings import (
    SETTINGS_FILE,
    TABLE,
    parse_toml,
    settings_in,
)

_SCHEMA_FILE = "keras-codegen.schema.json"
_STARTER_FILE = "classifier.yaml"
_STARTER = f"""\
# yaml-language-server: $schema={_SCHEMA_FILE}
#
# `keras-codegen generate` turns this file into a Python package of the same name.
description: A small image classifier.

# Parameters stay changeable: build_model({{"num_classes": 100}}).
params:
  widths: [16, 32]
  dropout: {{default: 0.2, ge: 0, lt: 1, description: Share of features dropped}}
  num_classes: 10

# Shapes leave out the batch axis; `null` is any length.
inputs:
  image: [28, 28, 1]

# Each step takes the result of the one before. `keras-codegen layers` lists them all.
layers:
  - for: width in widths
    do:
      # A value that starts with `=` is an expression.
      - Conv2D: {{filters: =width, kernel_size: 3, padding: same, activation: relu}}
      - MaxPooling2D
  - GlobalAveragePooling2D
  - Dropout: =dropout
  - Dense: {{units: =num_classes, activation: softmax}}
    name: probabilities

# Becomes compile_model(model).
compile:
  optimizer: adam
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
"""
_SETTINGS = f"""\
[tool.{TABLE}]
specs = ["specs"]
output = "generated"
styles = ["functional", "subclass"]
"""


class SetUp(NamedTuple):
    created: list[Path]
    updated: list[Path]
    # What could not be added, each with the text to add by hand.
    findings: list[Finding]


def set_up(folder: Path, schema: str) -> SetUp:
    folder = absolute(folder)
    settings = settings_in(folder)
    result = SetUp([], [], [])

    def add(path: Path, extend: Callable[[str, Path], str]) -> None:
        try:
            old = read_file(path)
            text = (old or b"").decode(errors="surrogateescape")
            if (extended := extend(text, path)) != text:
                write_file(path, extended.encode(errors="surrogateescape"))
                (result.created if old is None else result.updated).append(path)
        except FindingsError as error:
            result.findings.extend(error.findings)

    first = settings.specs[0]
    is_file = first.suffix.lower() in SUFFIXES and not first.is_dir()
    starter = first if is_file else first / _STARTER_FILE
    present = [path for path in settings.specs if path.exists()]
    new = {starter.with_name(_SCHEMA_FILE): schema}
    if not (present and find_specs(present, settings)) and starter.suffix != ".json":
        new = {starter: _STARTER, **new}
    for path, text in new.items():
        if not os.path.lexists(path):
            write_file(path, text.encode())
            result.created.append(path)

    if not settings.is_configured:
        add(folder / SETTINGS_FILE, _with_settings)
    top = next((f for f in (folder, *folder.parents) if (f / ".git").exists()), folder)
    if top == folder:
        add(folder / CONFIG_FILE, with_hook)
    else:
        # pre-commit reads only the file at the top, which is outside this project.
        paths = [Path(os.path.relpath(p, top)).as_posix() for p in settings.specs]
        message = (
            "to generate at each commit, add the hook at the top of the repository"
        )
        help = f"put this under `repos`:\n{hook_entry(paths)}"
        place = Place(top / CONFIG_FILE)
        result.findings.append(Finding(message, place, help, severity="warning"))
    return result


def _with_settings(text: str, path: Path) -> str:
    parse_toml(text.removeprefix("\ufeff"), path)
    gap = "\n" * min(len(text), 1 if text.endswith("\n") else 2)
    text += (gap + _SETTINGS).replace("\n", "\r\n" if "\r\n" in text else "\n")
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        message = "cannot add the settings, because `tool` is not a standard TOML table"
        help = f"add them by hand:\n{_SETTINGS}"
        raise FindingsError(Finding(message, Place(path), help)) from None
    return text
