"""Asks older releases of Keras what they lack, and records when each thing was added.

Run it as `python -m codegen.catalog.history FOLDER...`, after `update`. Each folder
holds the first version of one release, from the oldest supported one on.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import get_args

from codegen.catalog import lookup
from codegen.catalog.releases import Feature, release_of, shown
from codegen.catalog.signature import Family, Signature


def additions(folders: Sequence[Path]) -> str:
    """Return the text of the data file."""
    lacking = dict(map(_ask, folders))
    versions = sorted([*lacking, lookup.keras_version()], key=release_of)
    added: dict[str, dict[str, str]] = {feature: {} for feature in get_args(Feature)}
    for version, following in pairwise(versions):
        for feature, key in lacking[version]:
            added[feature][key] = shown(release_of(following))
    return json.dumps(added, indent=1, sort_keys=True) + "\n"


def _ask(folder: Path) -> tuple[str, list[tuple[str, str]]]:
    """Return the version of the Keras in `folder`, and what it lacks."""
    script = (
        "import json, keras; from codegen.catalog.history import lacking;"
        " print(json.dumps([keras.__file__, keras.__version__, [*lacking()]]))"
    )
    answer = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(folder)}
    )
    file, version, missing = json.loads(answer)
    if not Path(file).is_relative_to(folder.absolute()):
        raise SystemExit(f"there is no Keras in {folder}")
    return version, missing


def lacking() -> Iterator[tuple[Feature, str]]:
    """Yield what the catalog has and the installed Keras has not."""
    for family in get_args(Family):
        for signature in lookup.signatures(family):
            if not signature.refusal:
                for feature, name in _lacking_of(signature):
                    yield feature, f"{family}.{name}"
        for text in lookup.strings_of_get(family):
            if not _takes_string(family, text):
                yield "strings", f"{family}.{text}"


def _lacking_of(signature: Signature) -> Iterator[tuple[Feature, str]]:
    import keras

    from codegen.catalog.update import accepted_arguments

    module = signature.path.removesuffix(signature.name)
    member = None
    for name in (signature.name, *signature.aliases):
        try:
            member = attrgetter(module + name)(keras)
        except AttributeError:
            yield "names", name
    if member is None:
        return
    ours, theirs = signature.arguments, accepted_arguments(member)
    if signature.family == "layer":
        ours, theirs = ours | signature.call, theirs | accepted_arguments(member.call)
    for name, argument in ours.items():
        if name not in theirs:
            yield "arguments", f"{signature.name}.{name}"
        elif not argument.required and "default" not in theirs[name]:
            yield "defaults", f"{signature.name}.{name}"


def _takes_string(family: Family, text: str) -> bool:
    from codegen.catalog.update import family_module

    try:
        family_module(family).get(text)
    except (KeyError, TypeError, ValueError):
        return False
    return True


if __name__ == "__main__":
    content = additions([*map(Path, sys.argv[1:])])
    (lookup.DATA / "added.json").write_text(content, encoding="utf-8", newline="\n")
