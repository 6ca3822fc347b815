"""Imports a generated package that is not on disk."""

import linecache
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from types import ModuleType


def import_package(name: str, files: Mapping[str, str]) -> ModuleType:
    """Import it below a parent that is named after its text.

    A saved model records its classes' modules. So it finds the version of the spec that
    built it, in a later process too, however many others have been loaded.
    """
    digest = sha256(ascii(sorted(files.items())).encode()).hexdigest()[:12]
    parent = f"_keras_codegen_{digest}"
    _IMPORTER.add(f"{parent}/__init__.py", "")
    for file, text in files.items():
        _IMPORTER.add(f"{parent}/{name}/{file}", text)
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    return import_module(f"{parent}.{name}")


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._paths: dict[str, str] = {}

    def add(self, path: str, text: str) -> None:
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        self._paths[module], self._texts[path] = path, text
        # Warnings and debuggers look here. Without a time, the entry is never stale.
        linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self._paths else None

    def get_filename(self, fullname: str) -> str:
        return self._paths[fullname]

    def get_data(self, path: str) -> bytes:
        return self._texts[path].encode()


_IMPORTER = _Importer()
