"""Refuses a Keras that is too old, for us or for a spec, without importing it."""

import re
from collections.abc import Iterable

from codegen.catalog.releases import OLDEST, Release, release_of, shown
from codegen.findings import Finding, FindingsError, Place
from codegen.project.builds.cache import installed_versions

_DISTRIBUTION = re.compile(r"keras(?:_nightly)?-(\d.*)\.dist-info")


def require_supported_keras() -> None:
    require_keras_for([(OLDEST, "verifying", None)])


def require_keras_for(needs: Iterable[tuple[Release, str, Place | None]]) -> None:
    """Raise `FindingsError` for each subject that needs a later Keras than this one."""
    matches = map(_DISTRIBUTION.fullmatch, installed_versions(["keras"]))
    installed = next((match[1] for match in matches if match), None)
    findings = [
        Finding(
            f"{subject} needs Keras {shown(release)} or later,"
            f" but {installed} is installed",
            place,
            "run `pip install --upgrade keras`",
        )
        for release, subject, place in needs
        if installed and release_of(installed) < release
    ]
    if findings:
        raise FindingsError(*findings)
