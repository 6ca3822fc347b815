"""Runs single functions of a SavedModel, after checking every op in them.

`tf.saved_model.load` would run the file's own code to restore variables and tables. Here
TensorFlow is handed only the checked functions, and the values come from the caller.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorflow.core.protobuf import saved_model_pb2, trackable_object_graph_pb2

from codegen.importer.readers.saved_objects import GRAPH_FILE, reading
from codegen.importer.readers.source import refusal
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.computing_ops import COMPUTING_OPS
from codegen.verify.checks.arrays import Array

_CHECKPOINT = "variables/variables"


class Trace(NamedTuple):
    """One traced form of a function, with a `tf.TensorSpec` for each tensor."""

    name: str
    arguments: Any
    results: Any


class Checkpoint(NamedTuple):
    # Both are by the object's number. A table has keys and values.
    variables: dict[int, Array]
    tables: dict[int, list[Array]]


def read_checkpoint(folder: Path, wanted: Sequence[int]) -> Checkpoint:
    """Raises `FindingsError` unless it has the `wanted` variables."""
    found = Checkpoint({}, {})
    try:
        with chdir(folder):  # TensorFlow takes a path as a glob, or as a URL.
            reader = tf.train.load_checkpoint(_CHECKPOINT)
            objects = trackable_object_graph_pb2.TrackableObjectGraph.FromString(
                reader.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")
            )
            for number, node in enumerate(objects.nodes):
                for saved in node.attributes:
                    key = saved.checkpoint_key
                    if saved.name == "VARIABLE_VALUE" and ".OPTIMIZER_SLOT" not in key:
                        found.variables[number] = np.asarray(reader.get_tensor(key))
                    elif saved.name.startswith("table"):
                        stem = key.rpartition("/")[0]
                        found.tables[number] = [
                            reader.get_tensor(f"{stem}/table-{part}")
                            for part in ("keys", "values")
                        ]
    except (
        tf.errors.OpError,
        DecodeError,
        IndexError,
        RuntimeError,
        ValueError,
    ) as error:
        message = f"the weights are missing, damaged or cut short ({_reason(error)})"
        raise refusal(folder / "variables", message) from None
    if not found.variables.keys() >= set(wanted):
        raise refusal(folder / "variables", "these are the weights of another model")
    return found


class SavedGraph:
    def __init__(self, folder: Path) -> None:
        with reading(file := folder / GRAPH_FILE):
            try:
                saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
            except DecodeError as error:
                raise ValueError(error) from None
            meta_graph = saved.meta_graphs[-1]
        self.graph_def = meta_graph.graph_def
        self.objects = meta_graph.object_graph_def.nodes
        self._traces = meta_graph.object_graph_def.concrete_functions
        self._library = {x.signature.name: x for x in self.graph_def.library.function}

    def traces(self, function: int) -> list[Trace]:
        saved = self.objects[function]
        single = saved.bare_concrete_function.concrete_function_name
        return [
            Trace(
                name,
                _decoded(self._traces[name].canonicalized_input_signature),
                _decoded(self._traces[name].output_signature),
            )
            for name in ([single] if single else saved.function.concrete_functions)
        ]

    def captures(self, trace: str) -> list[int]:
        """Return the objects that a trace takes after its arguments."""
        return list(self._traces[trace].bound_inputs)

    def checked(self, name: str) -> dict[str, Any]:
        """Return a function and all that it calls. Raises unless they only compute."""
        found: dict[str, Any] = {}
        pending = [name]
        while pending:
            if (name := pending.pop()) in found:
                continue
            if name not in self._library:
                raise CannotRunError(f"its graph calls `{name}`, which it lacks")
            found[name] = self._library[name]
            for node in found[name].node_def:
                if node.op not in COMPUTING_OPS:
                    raise CannotRunError(
                        f"its graph has the op `{node.op}`, which may do more than compute"
                    )
                pending += _functions_in(node.attr)
                # Where and how it ran when it was saved.
                node.ClearField("device")
                node.attr.pop("config_proto", None)
        return found


class Runner:
    """Calls some traces, all of which get the same inputs or none."""

    def __init__(
        self, saved: SavedGraph, traces: Sequence[str], checkpoint: Checkpoint
    ) -> None:
        self._saved, self._checkpoint = saved, checkpoint
        self._objects: dict[int, Any] = {}
        # For each variable that the traces use: a placeholder, and the op that assigns it.
        self._setters: dict[int, tuple[Any, Any]] = {}
        self._table_setup: list[Any] = []
        self._inputs: list[Any] = []
        with _running(), tf.Graph().as_default() as graph:
            self._results = [self._call(name) for name in traces]
            config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
            # Run the ops that were checked, and no rewritten ones.
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            self._session = tf.compat.v1.Session(graph=graph, config=config)
            self._session.run(self._table_setup)

    @property
    def variables(self) -> list[int]:
        return list(self._setters)

    def run(self, inputs: list[Array], values: Mapping[int, Array]) -> list[list[Any]]:
        """Return each trace's results. `values` has those of all its `variables`."""
        with _running():
            self._session.run(
                [assign for _, assign in self._setters.values()],
                {given: values[node] for node, (given, _) in self._setters.items()},
            )
            feed = dict(zip(self._inputs, inputs, strict=True))
            results: list[list[Any]] = self._session.run(self._results, feed)
        return results

    def _call(self, name: str) -> Any:
        functions = self._saved.checked(name)
        signature = functions[name].signature
        captures = [self._object(node) for node in self._saved.captures(name)]
        count = len(signature.input_arg) - len(captures)
        if count and not self._inputs:
            self._inputs = [
                tf.compat.v1.placeholder(tf.as_dtype(argument.type))
                for argument in signature.input_arg[:count]
            ]
        library = tf.compat.v1.GraphDef(versions=self._saved.graph_def.versions)
        library.library.function.extend(functions.values())
        tf.graph_util.import_graph_def(library)
        return tf.raw_ops.StatefulPartitionedCall(
            args=[*self._inputs[:count], *captures],
            Tout=[result.type for result in signature.output_arg],
            f=name,
        )

    def _object(self, node: int) -> Any:
        if node not in self._objects:
            saved = self._saved.objects[node]
            if saved.HasField("variable"):
                self._objects[node] = self._variable(node, saved.variable)
            elif saved.HasField("constant"):
                self._objects[node] = self._constant(saved.constant.operation)
            elif saved.HasField("resource"):
                self._table(node, {x.local_name: x.node_id for x in saved.children})
            elif saved.HasField("asset"):
                raise CannotRunError("its graph would read a file from `assets`")
            else:
                raise CannotRunError("its graph uses an object of an unknown kind")
        return self._objects[node]

    def _variable(self, node: int, saved: Any) -> Any:
        dtype = tf.as_dtype(saved.dtype)
        handle = tf.raw_ops.VarHandleOp(
            dtype=dtype, shape=tf.TensorShape(saved.shape), shared_name=f"object_{node}"
        )
        given = tf.compat.v1.placeholder(dtype)
        assign = tf.raw_ops.AssignVariableOp(resource=handle, value=given)
        self._setters[node] = given, assign
        return handle

    def _constant(self, name: str) -> Any:
        (node,) = (x for x in self._saved.graph_def.node if x.name == name)
        return tf.constant(tf.make_ndarray(node.attr["value"].tensor))

    def _table(self, node: int, functions: Mapping[str, int]) -> None:
        (create,) = self._saved.traces(functions["_create_resource"])
        (initialize,) = self._saved.traces(functions["_initialize"])
        (handle,) = self._call(create.name)
        self._objects[node] = handle
        self._table_setup.append(self._call(initialize.name))
        if node in self._checkpoint.tables:
            keys, values = self._checkpoint.tables[node]
            self._table_setup.append(
                tf.raw_ops.LookupTableImportV2(
                    table_handle=handle, keys=keys, values=values
                )
            )


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except (
        tf.errors.OpError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise CannotRunError(f"its graph does not run ({_reason(error)})") from None


def _reason(error: Exception) -> str:
    lines = str(getattr(error, "message", error)).strip().splitlines()
    # Under "Graph execution error:" and a stack, the cause is the last unindented line.
    causes = (x for x in reversed(lines) if x[:1].isalpha() and not x.endswith(":"))
    return next(causes, type(error).__name__)[:200]


def _functions_in(attributes: Any) -> Iterator[str]:
    for value in attributes.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            yield from _functions_in(function.attr)


def _decoded(value: Any) -> Any:
    """Return lists, dicts, tensor specs and flags. Anything else becomes its kind's name."""
    match kind := value.WhichOneof("kind"):
        case "list_value" | "tuple_value":
            return [_decoded(item) for item in getattr(value, kind).values]
        case "dict_value":
            return {key: _decoded(x) for key, x in value.dict_value.fields.items()}
        case "tensor_spec_value":
            spec = value.tensor_spec_value
            return tf.TensorSpec(tf.TensorShape(spec.shape), tf.as_dtype(spec.dtype))
        case "bool_value":
            return value.bool_value
    return kind
