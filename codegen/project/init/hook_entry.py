"""Adds the hook to a pre-commit configuration. It edits the text, to keep comments."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from codegen.findings import Finding, FindingsError, Place

CONFIG_FILE = ".pre-commit-config.yaml"

# It runs the project's own installation, so the hook and the command always agree.
_ENTRY = """\
- repo: local
  hooks:
    - id: keras-codegen
      name: keras-codegen
      entry: keras-codegen generate --hook
      language: system
      stages: [pre-commit, pre-merge-commit, manual]
      always_run: true
      pass_filenames: false
      verbose: true
"""


def hook_entry(specs: Sequence[str] = ()) -> str:
    return _ENTRY + (f"      args: {json.dumps(list(specs))}\n" if specs else "")


def with_hook(text: str, path: Path) -> str:
    """Return the configuration with the hook added, unless it already has one."""
    try:
        config = yaml.safe_load(text) or {}
        repos = config.get("repos") or []
        hooks = [hook["id"] for repo in repos for hook in repo["hooks"]]
        if {"keras-codegen", "keras-codegen-check"} & {*hooks}:
            return text
        start, end, addition = _insertion(text)
        newline = "\r\n" if "\r\n" in text else "\n"
        text = text[:start] + addition.replace("\n", newline) + text[end:]
        wanted = {**config, "repos": [*repos, *yaml.safe_load(_ENTRY)]}
        if yaml.safe_load(text) == wanted:
            return text
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, RecursionError):
        pass  # It is not a valid pre-commit configuration.
    message = "cannot add the hook to this file automatically"
    help = f"put this under `repos` by hand:\n{_ENTRY}"
    raise FindingsError(Finding(message, Place(path), help))


def _insertion(text: str) -> tuple[int, int, str]:
    """Return the start and the end of the text to replace, and its replacement."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    key, repos = next(((k, v) for k, v in pairs if k.value == "repos"), (None, None))
    if key is None or repos is None:
        return _lines_at(text, len(text), "repos:\n" + indent(_ENTRY, "  "))
    end = repos.end_mark.index
    if not repos.value:  # Nothing, `null` or `[]`.
        start = text.index(":", key.end_mark.index) + 1
        comment = re.split(r"\r?\n", text[end:], maxsplit=1)[0]
        entry = indent(_ENTRY, "  ").removesuffix("\n")
        return start, end + len(comment), f"{comment}\n{entry}"
    if repos.flow_style:
        end = repos.value[-1].end_mark.index
        return end, end, f", {json.dumps(yaml.safe_load(_ENTRY)[0])}"
    if end < len(text):  # Leave the comments above the next key with that key.
        end = len(re.sub(r"(?m)(^(#.*|\r?)\n)*\Z", "", text[:end]))
    line = text[: repos.value[0].start_mark.index].rpartition("-")[0]
    return _lines_at(text, end, indent(_ENTRY, line.rpartition("\n")[2]))


def _lines_at(text: str, index: int, lines: str) -> tuple[int, int, str]:
    return index, index, lines if text[:index][-1:] in "\n" else f"\n{lines}"
