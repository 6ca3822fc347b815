"""An original of Keras 2, which tf-keras runs in another process."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from codegen.importer.config.differences import FIRST_TO_READ_MASK
from codegen.importer.graph import Graph, Layer, inner_graph
from codegen.importer.layer_weights import Weights
from codegen.importer.passes.mask_rules import attention_beside_masks
from codegen.importer.readers.source import Source, StoredWeight
from codegen.verify.against import keras2_server
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.ends import Ends
from codegen.verify.against.original import Original, layer_paths
from codegen.verify.against.safe_config import keras_2_config
from codegen.verify.checks.arrays import Array
from codegen.verify.errors import describe
from codegen.verify.subject import ForwardPass, Subject, Visit, to_arrays, to_tensors
from codegen.verify.workers.backends import FROM_CHECKOUT

_INSTALL = f"install the `keras2` extra: `pip install '.[keras2]'` {FROM_CHECKOUT}"


class Keras2Original(Original):
    def __init__(self, source: Source, graph: Graph) -> None:
        config = keras_2_config(source)
        is_older = source.version < FIRST_TO_READ_MASK["MultiHeadAttention"]
        if is_older and attention_beside_masks(graph):
            raise CannotRunError(
                "tf-keras would mask its attention, as its Keras did not"
            )
        if find_spec("tf_keras") is None:
            raise CannotRunError("a file of Keras 2 needs tf-keras to run", _INSTALL)
        self._paths = layer_paths(graph)
        file = str(source.path.resolve()) if source.form in ("h5", "keras") else None
        self.has_own_weights = _request("open", config, file)

    def weights(self) -> Weights:
        leaves = [layer for layer in self._paths if not inner_graph(layer)]
        found = _request("weights", [self._paths[layer] for layer in leaves])
        return {
            layer: [StoredWeight(*pair) for pair in pairs]
            for layer, pairs in zip(leaves, found, strict=True)
            if pairs
        }

    def assign(self, values: Mapping[Layer, list[Array]]) -> None:
        _request("assign", {self._paths[layer]: some for layer, some in values.items()})

    def as_subject(
        self, names: Mapping[Layer, str], ends: Ends, rtol: float
    ) -> Subject:
        paths = {name: self._paths[x] for x, name in names.items() if x in self._paths}
        return _RemoteSubject(paths, ends, rtol)


class _RemoteSubject(Subject):
    def __init__(
        self, paths: dict[str, keras2_server.Path], ends: Ends, rtol: float
    ) -> None:
        super().__init__(Original.NAME, None, {}, {})
        self._paths, self._ends, self.rtol = paths, ends, rtol

    def run(self, inputs: Any, **keywords: Any) -> ForwardPass:
        arrays = self._ends.unpack_inputs(inputs)
        outputs, loss, calls = _request("run", arrays, self._paths)
        visits: dict[str, list[Visit]] = {}
        for name, given, results in calls:
            results = tuple(results) if results[1:] else results[0]
            visits.setdefault(name, []).append(Visit(_numeric(given), results))
        losses = {"": np.asarray(loss, np.float32)} if loss else {}
        order = [name for name, _, _ in calls]
        return ForwardPass(
            to_arrays(self._ends.pack_outputs(outputs)), visits, order, losses
        )


def _numeric(arrays: list[Array]) -> Any:
    return to_tensors(
        [one for one in map(np.asarray, arrays) if one.dtype.kind in "biuf"]
    )


@cache
def _process() -> "subprocess.Popen[bytes]":
    """Start the server once. It ends with this process, when its input closes."""
    return subprocess.Popen(
        [sys.executable, "-P", keras2_server.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TF_USE_LEGACY_KERAS": "1"},
    )


def _request(method: str, *arguments: Any) -> Any:
    process = _process()
    assert process.stdin and process.stdout
    try:
        pickle.dump((method, arguments), process.stdin)
        process.stdin.flush()
        error, result = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError):
        _process.cache_clear()
        raise CannotRunError(
            f"tf-keras crashed with exit status {process.wait()}"
        ) from None
    if error:
        cause = describe(Exception(error))[0].removeprefix("Exception: ")
        raise CannotRunError(f"tf-keras cannot {method} it ({cause})")
    return result
