"""Imports a generated package from its source files, and unloads it afterwards."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from codegen.render.styles.names import STYLES
from codegen.verify.errors import is_users_file

# Saved models record it, so it is the same in every process.
PACKAGE_NAME = "_verified_package"


class _SourceLoader(SourceFileLoader):
    """Ignores bytecode, which misses an edit that keeps a file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def styles_in(folder: Path) -> tuple[str, ...]:
    """Return the styles on disk, with the subclass last."""
    found = (style for style in STYLES if (folder / f"{style}.py").is_file())
    return tuple(sorted(found, key=lambda style: style == "subclass"))


def users_files(modules: Iterable[str]) -> tuple[str, ...]:
    """Return the files of these imported modules, except installed ones."""
    files = (
        vars(module).get("__file__")
        for module in map(sys.modules.get, sorted(modules))
        if isinstance(module, ModuleType)
    )
    return tuple(
        file for file in files if isinstance(file, str) and is_users_file(file)
    )


@contextmanager
def loaded_package(folder: Path) -> Iterator[ModuleType]:
    """Import the package in `folder`, under a name that clashes with nothing."""
    import keras  # The rest of this module serves the parent process too.

    location = str(folder.absolute())
    source = str(folder.absolute() / "__init__.py")
    spec = spec_from_file_location(
        PACKAGE_NAME, source, loader=_SourceLoader(PACKAGE_NAME, source)
    )
    assert spec and spec.loader
    registry = keras.saving.get_custom_objects()
    registered, flag = dict(registry), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # For the user's own modules.
    sys.path_importer_cache[location] = FileFinder(location, (_SourceLoader, [".py"]))
    package = sys.modules[PACKAGE_NAME] = module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
        yield package
    finally:
        sys.dont_write_bytecode = flag
        sys.path_importer_cache.pop(location, None)
        for name in [
            name for name in sys.modules if name.partition(".")[0] == PACKAGE_NAME
        ]:
            del sys.modules[name]
        for name, value in list(registry.items()):
            # A class that is saved as one of Keras' own has that one's module.
            kinds = getattr(value, "__mro__", [value])
            modules = (getattr(kind, "__module__", "") for kind in kinds)
            if any(module.startswith(PACKAGE_NAME) for module in modules):
                del registry[name]
        registry.update(registered)
