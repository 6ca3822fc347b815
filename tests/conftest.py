import gc
import os
import re

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# With oneDNN, TensorFlow 2.22 corrupts memory in the gradients of strided convolutions.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# Keras leaves millions of objects, which each full collection would scan.
gc.set_threshold(200_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def expected_keras():
    """A run that is meant for another release must not pass on the installed one."""
    if expected := os.environ.get("EXPECTED_KERAS"):
        import keras

        assert keras.__version__ == expected, f"imported {keras.__file__}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """On an old Keras, skip a test whose package says that it needs a later one."""
    try:
        return (yield)
    except ImportError as error:
        if re.search(r"needs Keras \S+ or later for ", str(error)):
            pytest.skip(str(error))
        raise
