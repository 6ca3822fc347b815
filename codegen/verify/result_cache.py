"""Remembers the results that passed, with everything that they depend on."""

import os
from collections.abc import Iterable, Mapping
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from codegen.program.override_sources import Override
from codegen.project.builds import cache
from codegen.project.settings import Settings
from codegen.verify.results import CaseOutcome, Result

Digests = dict[str, str | None]


def digest_files(paths: Iterable[str | Path]) -> Digests:
    """Hash files and folders. A missing one gets None."""
    return {str(path): _digest(Path(path)) for path in paths}


def digest_contents(contents: Mapping[Path, bytes | None]) -> Digests:
    return {
        str(path): None if content is None else sha256(content).hexdigest()
        for path, content in contents.items()
    }


def _digest(path: Path) -> str | None:
    if path.is_dir():
        return cache.folder_digest(path)
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


class ResultCache:
    """One backend's results under one set of options. A damaged entry is a miss."""

    def __init__(
        self,
        settings: Settings,
        backend: str,
        overrides: Iterable[Override],
        data: Path | None,
    ) -> None:
        self._settings = settings
        options = (settings.output, backend, tuple(overrides), data)
        self._slot = f"verify-{_hashed(options)[:12]}"
        keras_home = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras")
        files = digest_files(filter(None, [data, keras_home / "keras.json"]))
        versions = (
            cache.tool_fingerprint(),
            cache.installed_versions(["keras", backend]),
        )
        self._key = _hashed((options, versions, settings.modules, files))

    def read(self, spec: Path) -> list[Result] | None:
        """Return the spec's result, none for a library, or None if it is not known."""
        entry = cache.read_entry(self._settings, spec, self._key, self._slot)
        if not entry or digest_files(entry["files"]) != entry["files"]:
            return None
        return [
            Result(name, spec, backend, _outcome(*outcome), cases, cached=True)
            for name, _, backend, outcome, cases, _ in entry["results"]
        ]

    def write(self, spec: Path, results: list[Result], files: Digests) -> None:
        """Store results, unless one of the `files` has changed during the run."""
        if digest_files(files) == files:
            entries = {spec: {"files": files, "results": results}}
            cache.write_entries(self._settings, self._key, entries, slot=self._slot)


def _hashed(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()


def _outcome(*fields: Any) -> CaseOutcome:
    status, styles, params, difference, findings, layer, imported, _ = fields
    findings = tuple(cache.finding_from_json(*finding) for finding in findings)
    return CaseOutcome(
        status, (*styles,), params, difference, findings, layer, (*imported,)
    )
