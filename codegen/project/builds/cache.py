"""The cache folder, its entries, and the fingerprint of the tool that filled it.

The cache only saves time. A failure to read or write it is never an error, and a
damaged entry counts as missing.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from codegen.findings import Finding, Place
from codegen.project.atomic_files import is_leftover, replacing
from codegen.project.paths import read_file
from codegen.project.settings import Settings

FOLDER = ".keras-codegen-cache"

_SUFFIX = ".entry"
_MARKERS = {
    ".gitignore": "*\n",
    # Backup tools skip a folder with this signature.
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}
_LIBRARIES = ("black", "jinja2", "pydantic", "yaml")
_DISTRIBUTIONS = ("black-", "jinja2-", "pydantic-", "pydantic_core-", "pyyaml-")


def cache_folder(settings: Settings) -> Path:
    """Return the cache folder, created if it can be. It has its own `.gitignore`."""
    folder = settings.root / FOLDER
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        for name, text in _MARKERS.items():
            if not folder.is_symlink() and not read_file(folder / name):
                (folder / name).unlink(missing_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
    return folder


def read_entry(settings: Settings, spec: Path, key: str, slot: str = "") -> Any:
    """Return what was stored for the spec under this key, or None."""
    with suppress(OSError):
        name = _entry_name(spec, slot)
        content = read_file(f"{settings.root}/{FOLDER}/{name}") or b""
        seal, _, payload = content.partition(b"\n")
        if seal == _seal(name, key, payload):
            return json.loads(payload)
    return None


def write_entries(
    settings: Settings,
    key: str,
    entries: dict[Path, Any],
    keep: Iterable[Path] | None = None,
    slot: str = "",
) -> None:
    """Store an entry for each spec. Given `keep`, drop those of all other specs.

    A spec has one entry in each `slot`, which becomes part of the file's name.
    """
    folder = cache_folder(settings)
    if folder.is_symlink():
        return
    for spec, entry in entries.items():
        name, payload = _entry_name(spec, slot), json.dumps(entry, default=str).encode()
        content = b"%b\n%b" % (_seal(name, key, payload), payload)
        with suppress(OSError), replacing({folder / name: content}):
            pass
    if keep is not None:
        kept = set(map(_spec_id, keep))
        with suppress(OSError):
            for path in folder.iterdir():
                is_kept = path.name.partition("-")[0] in kept
                if is_leftover(path.name) or (path.suffix == _SUFFIX and not is_kept):
                    path.unlink()


def finding_from_json(
    message: str,
    place: list[Any] | None,
    help: str | None,
    notes: list[str],
    severity: Any,
) -> Finding:
    """Rebuild a finding from the fields that it has in an entry."""
    where = Place(Path(place[0]), *place[1:]) if place else None
    return Finding(message, where, help, tuple(notes), severity)


def packed(files: dict[str, str]) -> dict[str, list[str]]:
    """Leave out the text that every package has, which is most of a package."""
    return {name: text.split(_shared_text()) for name, text in files.items()}


def unpacked(files: dict[str, list[str]]) -> dict[str, str]:
    return {name: _shared_text().join(parts) for name, parts in files.items()}


@cache
def _shared_text() -> str:
    """Return the core of `_support.py`. The tool's fingerprint covers it."""
    return (_folder_of("codegen.templates") / "_support.py").read_text("utf-8")


@cache
def tool_fingerprint(without: tuple[str, ...] = ()) -> str:
    """Hash our source, catalog and templates, and the versions of what they run on.

    `without` names subpackages that do not affect what is cached.
    """
    installed = installed_versions(_LIBRARIES)
    versions = [name for name in installed if name.lower().startswith(_DISTRIBUTIONS)]
    digest = sha256(repr((sys.version_info[:2], versions)).encode())
    digest.update(
        folder_digest(_folder_of("codegen"), ("templates", *without)).encode()
    )
    # An editable install keeps these outside the package's folder.
    digest.update(folder_digest(_folder_of("codegen.templates")).encode())
    return digest.hexdigest()


def folder_digest(folder: Path, without: tuple[str, ...] = ()) -> str:
    """Hash the names and the contents of the files in a folder, at any depth."""
    digest = sha256()
    top = str(folder)
    for path in _files_in(top, without):
        content = read_file(path) or b""
        digest.update(b"%b\0%d\0" % (os.fsencode(path[len(top) :]), len(content)))
        digest.update(content)
    return digest.hexdigest()


def _spec_id(spec: Path) -> str:
    return sha256(os.fsencode(spec)).hexdigest()[:32]


def _entry_name(spec: Path, slot: str) -> str:
    return f"{_spec_id(spec)}-{slot or 'build'}{_SUFFIX}"


def _seal(name: str, key: str, payload: bytes) -> bytes:
    return sha256(f"{name}\0{key}\0".encode() + payload).hexdigest().encode()


def _files_in(folder: str, without: tuple[str, ...] = ()) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir():
            yield entry.path
        elif entry.name not in ("__pycache__", ".git", *without):
            yield from _files_in(entry.path)


def _folder_of(package: str) -> Path:
    """Locate a package without importing it."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(spec.origin).parent


def installed_versions(packages: Iterable[str]) -> list[str]:
    """Name every distribution installed beside the packages, with its version.

    The names of the installer's folders hold both; `importlib.metadata` takes 20 ms.
    """
    specs = filter(None, map(find_spec, packages))
    sites = {Path(spec.origin).parents[1] for spec in specs if spec.origin}
    return sorted(
        name
        for site in sites
        for name in os.listdir(site)  # noqa: PTH208
        if name.endswith((".dist-info", ".egg-info"))
    )
