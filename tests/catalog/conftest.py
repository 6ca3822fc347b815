import keras
import pytest

from codegen.catalog import lookup
from codegen.catalog.releases import release_of


@pytest.fixture(autouse=True)
def catalogs_keras():
    """Older releases lack layers, and refuse other mistakes."""
    if release_of(keras.__version__) < release_of(lookup.keras_version()):
        pytest.skip(f"the catalog describes Keras {lookup.keras_version()}")
