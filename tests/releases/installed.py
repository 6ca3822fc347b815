"""What the tests need to know of the release of Keras that they run on."""

import keras
import pytest

from codegen.catalog.releases import release_of, shown
from codegen.program.requirements import requirements

RELEASE = release_of(keras.__version__)


def skip_unless_supported(program):
    for release, subject, _ in requirements(program):
        if release > RELEASE:
            pytest.skip(f"{subject} needs Keras {shown(release)}")
