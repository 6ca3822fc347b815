from contextlib import ExitStack
from functools import cache

import keras
import pytest

from codegen.verify.package_loader import loaded_package
from tests.models.packages import PATHS
from tests.support import written


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """Return the folder of a spec's package, which is rendered once."""
    root = tmp_path_factory.mktemp("packages")
    return cache(lambda name: written(PATHS[name], root))


@pytest.fixture
def load(folder_of):
    """Import a spec's package for the length of a test."""
    keras.utils.set_random_seed(0)
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(loaded_package(folder_of(name)))


@pytest.fixture
def mixed_float16():
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16")
    yield
    keras.config.set_dtype_policy(policy)
