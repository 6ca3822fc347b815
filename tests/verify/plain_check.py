"""What people do without `verify`: `set_weights`, one batch and `allclose`."""

import keras
import numpy as np

from codegen.verify.package_loader import loaded_package
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.results import CaseOutcome
from codegen.verify.subject import to_arrays, to_tensors


def plain_check(folder):
    keras.utils.set_random_seed(0)
    with loaded_package(folder) as package:
        functional = package.functional.build_model()
        subclass = package.subclass.build_model()
        subclass.set_weights(functional.get_weights())
        inputs = Inputs(functional)
        *_, shapes = [*inputs.shapes()][:3]
        batch = to_tensors(inputs.draw(shapes, 4, seed=0))
        ours, theirs = to_arrays(functional(batch)), to_arrays(subclass(batch))
    same = all(np.allclose(ours[path], theirs[path], atol=1e-6) for path in ours)
    return CaseOutcome("equivalent" if same else "failed")
