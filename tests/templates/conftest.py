import importlib
import itertools
import sys

import keras
import pytest

from tests.support import written

_NUMBERS = itertools.count()


@pytest.fixture
def package_of(tmp_path, monkeypatch):
    """Return a function that generates a spec and imports it, beside earlier ones."""
    monkeypatch.syspath_prepend(tmp_path)
    # Other tests may have left a package of the name that these get.
    known = keras.saving.get_custom_objects()
    registered = {key: known[key] for key in known if not key.startswith("net>")}
    projects = []

    def generate(spec, styles=("functional", "subclass"), modules=()):
        projects.append(project := f"project_{next(_NUMBERS)}")
        (tmp_path / project).mkdir()
        folder = written(spec, tmp_path / project, styles, modules)
        importlib.invalidate_caches()
        return importlib.import_module(f"{project}.{folder.name}")

    def forget():
        """Leave the process as one that has not imported the packages."""
        for name in [name for name in sys.modules if name.split(".")[0] in projects]:
            del sys.modules[name]
        keras.saving.get_custom_objects().clear()
        keras.saving.get_custom_objects().update(registered)

    generate.forget = forget
    yield generate
    forget()
