"""Turns the traces of both modes into the blocks and steps of a spec."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from codegen.importer.config.layers import float_policy
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.labels import authors_name, label_for
from codegen.importer.tracing import configs, stand_ins
from codegen.importer.tracing.blocks import Data, Ends, write_block
from codegen.importer.tracing.call_sites import defined_at
from codegen.importer.tracing.initializers import (
    assigned_at_start,
    constant_initializer,
    initializers_of,
    weight_object,
)
from codegen.importer.tracing.inlining import read_weights
from codegen.importer.tracing.layer_kinds import (
    code_of,
    is_container,
    is_support,
    own_weights,
)
from codegen.importer.tracing.loops import likeness
from codegen.importer.tracing.model_block import as_custom_layer
from codegen.importer.tracing.names import in_pieces, paths_from
from codegen.importer.tracing.parameters import Parameters, UnequalCallsError
from codegen.importer.tracing.trace import (
    CallPath,
    Frame,
    Node,
    Value,
    WeightRead,
    frames_in,
)
from codegen.importer.writer.arguments import SIZES, obvious_argument, once
from codegen.importer.writer.conventions import (
    block_name,
)
from codegen.namespace import Namespace
from codegen.spec.default_names import camel_case, snake_case

# The arguments of a weight that are true unless stated.
_ON_BY_DEFAULT = ("autocast", "trainable")
_ASSIGNED = "`__init__` or `build` assigns to it"


class UnwritableError(Exception):
    """A layer has to become a TODO."""

    def __init__(self, layer: Any, cause: str) -> None:
        self.layer, self.cause = layer, cause


class Options(NamedTuple):
    # The user's own classes that the spec is to name, by the name of a class or a layer.
    custom: Mapping[str, str]
    flat: bool
    # Whether to write stand-ins for the layers that the spec leaves to the user.
    is_for_check: bool = False
    # The classes whose blocks are to be custom layers, with their sizes written out.
    eager: frozenset[type] = frozenset()
    # The classes that get a block without loops for each way in which their instances run.
    unmerged: frozenset[type] = frozenset()
    # The path and arguments of each model of `keras.applications`, by its id.
    applications: Mapping[int, tuple[str, dict[str, Any]]] = {}


class Lowering:
    """Fills in the nodes of `roots`, one frame for each mode, and writes them."""

    def __init__(self, roots: list[Frame], ends: Ends, options: Options) -> None:
        self.options, self.model_layer = options, roots[0].layer
        self.blocks: dict[str, Data] = {}
        # The layers that each block stands for.
        self.layers: dict[str, list[Any]] = {}
        # The labels of each layer's weights, by the ids of both.
        self.weight_labels: dict[int, dict[str, Any]] = defaultdict(dict)
        self.warnings: list[str] = []
        self.has_stand_ins = False
        self._block_names = Namespace(first_number=2, separator="")
        self._paths: dict[int, dict[int, tuple[str, ...] | None]] = {}
        self._callers: dict[Frame, Node] = {}
        frames = [
            frame for root in roots for frame in frames_in(root) if not frame.cause
        ]
        self.warnings += [
            n.warning for frame in frames for n in frame.nodes if n.warning
        ]
        # The generated code of a frozen block assigns nothing.
        self._assigning = {
            id(frame.layer)
            for frame in frames
            for inner in frames_in(frame)
            if any(n.kind == "assign" for n in inner.nodes)
        }
        self._pin_modes(frames)
        for frame in frames:
            self._name(frame)
        owners = {id(frame.layer): frame.layer for frame in frames}.values()
        self._assigned = {k: v for x in owners for k, v in assigned_at_start(x).items()}
        self._warn_of_assigned()
        for calls in self._classes([f for f in frames if f not in roots]):
            self._block(calls)
        for root in roots:
            self._fill(root, None)
        self.model = write_block(
            roots, [{}] * len(roots), ends, flat=self._is_flat(roots[0])
        ).data

    def _warn_of_assigned(self) -> None:
        """A block's own weight can start from given values, but not one in a layer of Keras."""
        own = {id(w) for labels in self.weight_labels.values() for w in labels.values()}
        self.warnings += [
            f"the weight `{weight.path}` starts otherwise in the spec: {_ASSIGNED}"
            for weight in self.model_layer.weights
            if id(weight) in self._assigned.keys() - own
        ]

    def _is_frozen(self, layer: Any) -> bool:
        is_frozen = not layer.trainable and not any(w.trainable for w in layer.weights)
        return bool(layer.weights) and is_frozen and id(layer) not in self._assigning

    def _is_flat(self, frame: Frame) -> bool:
        return self.options.flat or type(frame.layer) in self.options.unmerged

    @staticmethod
    def _pin_modes(frames: list[Frame]) -> None:
        """Write `training` in the calls that do not get their caller's."""
        pinned: set[CallPath] = set()
        nodes = [
            (frame, node) for frame in frames for node in frame.nodes if node.layer
        ]
        pinned.update(n.path for frame, n in nodes if n.mode not in (None, frame.mode))
        for _, node in nodes:
            if node.path in pinned:
                node.call["training"] = f"_{len(node.operands)}"
                node.operands = [*node.operands, node.mode]

    # ---- Names

    def _path(self, owner: Any, thing: Any) -> tuple[str, ...] | None:
        if id(owner) not in self._paths:
            self._paths[id(owner)] = paths_from(owner)
        return self._paths[id(owner)].get(id(thing))

    def _name(self, frame: Frame) -> None:
        """Name the steps and the weights. A layer with weights is made only once."""
        owner, labels = frame.layer, self.weight_labels[id(frame.layer)]
        for node in frame.nodes:
            for index, read in enumerate(node.operands):
                if isinstance(read, WeightRead):
                    label = next(
                        (k for k, w in labels.items() if w is read.variable), None
                    )
                    if label is None:
                        word = "_".join(
                            self._path(owner, read.variable) or [read.variable.name]
                        )
                        label = Namespace(labels, first_number=2).claim(label_for(word))
                        labels[label] = read.variable
                    node.operands[index] = WeightRead(read.variable, label)
        for node in frame.nodes:
            self._callers |= {x.frame: x for x in (node, *node.wrapped) if x.frame}
        nodes = [node for node in frame.nodes if node.layer not in (None, owner)]
        calls = Counter(id(node.layer) for node in nodes)
        taken, names = Namespace(allows_keywords=True), dict[int, str]()
        for node in nodes:
            layer, path = node.layer, self._path(owner, node.layer)
            node.attribute = path[0].rstrip("0123456789").rstrip("_") if path else ""
            if path and re.sub(r"_\d+$", "", path[0]) == path[0]:
                node.attribute = path[0]
            if id(layer) in names:
                node.kind = "use"
            elif (
                path
                and not path[0].isdecimal()
                # Without weights, only a name that a graph's author gave is worth a line.
                and (layer.weights or is_container(owner))
            ):
                names[id(layer)] = taken.claim("_".join(path).replace("/", "_"))
            elif layer.weights and calls[id(layer)] > 1:
                names[id(layer)] = taken.claim(
                    snake_case(type(layer).__name__) + "_shared"
                )
            name = names.get(id(layer)) if layer.weights else names.pop(id(layer), None)
            node.name = (
                in_pieces(name)
                if name and (layer.weights or calls[id(layer)] == 1)
                else None
            )

    # ---- Blocks

    def _title(self, frame: Frame) -> str:
        layer, name = frame.layer, type(frame.layer).__name__
        if is_support(layer) or type(layer).__module__.startswith("keras."):
            name = (
                authors_name(layer.name, name)
                or self._callers[frame].attribute
                or "part"
            )
            name = re.sub(r"_?\d+$", "", name)
        name = label_for(frame.title or name)
        return name if name[0].isupper() and "_" not in name else camel_case(name)

    def _classes(self, frames: list[Frame]) -> Iterator[list[Frame]]:
        """Yield the calls that one block can stand for, each after the blocks that it calls."""
        keys: dict[Frame, Any] = {}
        outlines: dict[int, frozenset[Hashable]] = defaultdict(frozenset)
        for frame in frames:
            if type(frame.layer) in self.options.unmerged:
                outlines[id(frame.layer)] |= {
                    (frame.mode, tuple((n.name, likeness(n)) for n in frame.nodes))
                }
        groups: dict[Any, list[Frame]] = defaultdict(list)
        for frame in frames:
            inner = [x for x in frames_in(frame) if x is not frame and x in keys]
            kind = (type(frame.layer), self._title(frame))
            # A block cannot call itself.
            depth = len(
                {keys[x] for x in inner if (type(x.layer), self._title(x)) == kind}
            )
            weights = frozenset(self.weight_labels[id(frame.layer)])
            keys[frame] = (
                kind,
                depth,
                # Further arguments can be optional.
                tuple(
                    path for n, path in enumerate(frame.inputs) if not n or "[" in path
                ),
                len(frame.outputs),
                weights,
                frame.is_cell,
                type(frame.layer) in self.options.unmerged
                and outlines[id(frame.layer)],
                frame.title and frame.path,
            )
            groups[keys[frame]].append(frame)
        done: set[Frame] = set()
        while groups:
            ready = {
                key: [
                    f
                    for f in calls
                    if all(x in done or x is f or x.cause for x in frames_in(f))
                ]
                for key, calls in groups.items()
            }
            whole = (key for key in groups if len(ready[key]) == len(groups[key]))
            key = next(whole, None) or next(key for key in groups if ready[key])
            yield ready[key]
            done.update(ready[key])
            groups[key] = [frame for frame in groups[key] if frame not in done]
            if not groups[key]:
                del groups[key]

    def _block(self, calls: list[Frame]) -> None:
        first = calls[0]
        given = {call: list(call.inputs) for call in calls}
        _give_same_inputs(calls)
        for call in calls if type(first.layer) in self.options.eager else ():
            as_custom_layer(call)
        for call in calls:
            self._fill(call, call.layer)
        labels = [label_for(value.name or "inputs") for value in first.inputs.values()]
        if len(labels) == 1 or first.is_cell:
            labels[0] = "inputs"
        weights = {id(call.layer): call.layer for call in calls}
        read = {id(weight) for call in calls for weight in read_weights(call)}
        declared = {key: self._weights(layer, read) for key, layer in weights.items()}
        for label in declared[id(first.layer)]:
            for key in {key for each in declared.values() for key in each[label]}:
                for each in declared.values():
                    each[label].setdefault(key, True if key in _ON_BY_DEFAULT else None)
        block = write_block(
            calls,
            [declared[id(call.layer)] for call in calls],
            Ends(labels, []),
            flat=self._is_flat(first),
        )
        # Containers and parts have no class of their own, so equal ones can share a block.
        is_anonymous = first.title or is_container(first.layer)
        equal = (
            key
            for key, data in self.blocks.items()
            if is_anonymous and data == block.data
        )
        name = next(equal, None) or self._block_names.claim(
            block_name(self._title(first))
        )
        self.blocks[name] = (
            block.data if first.title else description_of(first.layer) | block.data
        )
        self.layers.setdefault(name, []).extend(weights.values())
        for call in calls:
            node = self._callers[call]
            node.type, node.arguments = name, dict(
                block.arguments[Parameters.instance(call)]
            )
            node.obvious = next(iter(node.arguments), None)
            by_path = dict(zip(call.inputs, block.inputs, strict=True))
            node.call = {
                by_path[path]: f"_{n}" for n, path in enumerate(given[call])
            } | node.call

    def _weights(self, layer: Any, read: set[int]) -> dict[str, Data]:
        # In the layer's own order, which is all that a .keras file has to tell them by.
        order = {id(weight): number for number, weight in enumerate(layer.weights)}
        named = self.weight_labels[id(layer)].items()
        ordered = sorted(named, key=lambda pair: order.get(id(pair[1]), len(order)))
        labels = {label: weight for label, weight in ordered if id(weight) in read}
        holders = [
            x
            for x in layer._flatten_layers()
            if any(w is v for w in own_weights(x) for v in labels.values())
        ]
        initializers = {
            k: v for holder in holders for k, v in initializers_of(holder).items()
        }
        declared = {}
        for label, weight in labels.items():
            data = {
                "shape": list(weight.shape),
                "initializer": self._initializer(layer, label, weight, initializers),
            }
            try:
                if weight.regularizer:
                    data["regularizer"] = weight_object(
                        "regularizer", weight.regularizer
                    )
                if weight.constraint:
                    data["constraint"] = weight_object("constraint", weight.constraint)
            except InexpressibleError as reason:
                cause = f"of the weight `{label}`, {reason}{defined_at(code_of(layer))}"
                raise UnwritableError(layer, cause) from reason
            if weight.dtype != layer.variable_dtype:
                data["dtype"] = weight.dtype
            if not weight._autocast and layer.compute_dtype != weight.dtype:
                data["autocast"] = False
            is_frozen_whole = self._is_frozen(layer) and any(
                weight is w for x in holders for w in x._trainable_variables
            )
            if not weight.trainable and not is_frozen_whole:
                data["trainable"] = False
            declared[label] = data
        return declared

    def _initializer(
        self, layer: Any, label: str, weight: Any, known: dict[int, Any]
    ) -> Any:
        try:
            if id(weight) in self._assigned:
                # Only a second layer that got the same values shows that they are not drawn.
                values = self._assigned[id(weight)]
                if not np.array_equal(values, keras.ops.convert_to_numpy(weight)):
                    raise InexpressibleError(_ASSIGNED)
                return constant_initializer(values)
            if id(weight) in known:
                return weight_object("initializer", known[id(weight)])
            problem = "its initializer could not be found"
        except InexpressibleError as reason:
            problem = str(reason)
        self.warnings.append(
            f"the weight `{label}` of {type(layer).__name__} starts otherwise in the spec: {problem}"
        )
        return "glorot_uniform" if weight.ndim > 1 else "zeros"

    # ---- Steps

    def _fill(self, frame: Frame, owner: Any) -> None:
        """Give each layer's node its type and arguments. The model itself has no `owner`."""
        made: dict[int, Node] = {}
        for node in frame.nodes:
            if node.layer is not None:
                self._layer(node, owner)
                first = made.setdefault(id(node.layer), node)
                if node.kind == "use" and first.type != node.type:
                    raise UnequalCallsError(node.layer)

    def _layer(self, node: Node, owner: Any) -> None:
        layer, inherited = node.layer, (owner or self.model_layer).dtype_policy.name
        if node.frame is None and id(layer) in self.options.applications:
            node.type, arguments = self.options.applications[id(layer)]
            node.arguments = dict(arguments)
        elif node.frame is None:
            self._stock(node, inherited)
        elif node.frame.cause:
            self._left_to_user(node, node.frame.cause)
        if node.type in ("TODO", stand_ins.PATH):
            return
        node.defaults = node.defaults | {"trainable": True}
        if self._is_frozen(layer) and not (owner and self._is_frozen(owner)):
            node.arguments["trainable"] = False
        policy = layer.dtype_policy.name
        node.arguments.pop("dtype", None)
        node.defaults["dtype"] = inherited
        if float_policy(policy) and policy != inherited:
            node.arguments["dtype"] = policy

    def _stock(self, node: Node, policy: str) -> None:
        stock = configs.stock_layer(node.layer, node.rank)
        todos = [
            inner.frame.cause
            for inner in node.wrapped
            if inner.frame and inner.frame.cause
        ]
        if stock.todo or todos:
            self._left_to_user(
                node,
                (
                    f"the layer in it has to be written: {todos[0]}"
                    if todos
                    else str(stock.todo).partition(": ")[2]
                ),
            )
            return
        node.type = stock.type
        node.arguments = configs.spec_arguments(stock, node.wrapped, policy)
        node.defaults = {
            key: once(value) if key in SIZES else value
            for key, value in stock.arguments.items()
        }
        node.obvious = obvious_argument(stock)

    def _left_to_user(self, node: Node, cause: str) -> None:
        layer = node.layer
        target = self.options.custom.get(layer.name) or self.options.custom.get(
            type(layer).__name__
        )
        pinned = {key: text for key, text in node.call.items() if key == "training"}
        tensors = [f"_{n}" for n in range(node.tensor_count)]
        self.has_stand_ins = True
        if self.options.is_for_check:
            shapes, dtypes = zip(*node.results, strict=True)
            node.type, node.kind, node.name = stand_ins.PATH, "layer", None
            node.arguments = {
                "shapes": [list(shape) for shape in shapes],
                "dtypes": list(dtypes),
            }
            node.call = {"inputs": f"[{', '.join(tensors)}]"}
        elif target:
            node.type, node.arguments = target, configs.plain_arguments(layer)
            node.call = node.named_call | pinned
        else:
            node.type, node.arguments = "TODO", {}
            node.todo = f"{type(layer).__name__}: {cause}"
            node.call = {"inputs": f"[{', '.join(tensors)}]" if tensors[1:] else "_0"}


def _give_same_inputs(calls: list[Frame]) -> None:
    """Give every call all the inputs that any has, and note those that it lacked."""
    longest_first = sorted(calls, key=lambda call: -len(call.inputs))
    paths = list(dict.fromkeys(path for call in longest_first for path in call.inputs))
    for call in calls:
        shapes = dict(zip(call.inputs, call.shapes, strict=False))
        call.absent = frozenset(paths) - call.inputs.keys()
        call.inputs = {path: call.inputs.get(path) or Value(path) for path in paths}
        call.shapes = [shapes.get(path, ()) for path in paths]


def description_of(layer: Any) -> Data:
    """Return the first sentence of the docstring, unless the class is a library's."""
    kind = type(layer)
    paragraph = (vars(kind).get("__doc__") or "").strip().partition("\n\n")[0]
    file = str(getattr(sys.modules.get(kind.__module__), "__file__", ""))
    is_library = "-packages" in file or kind.__module__.startswith(
        ("keras.", "keras_hub.")
    )
    is_own = not is_library and not is_support(layer)
    text = " ".join(paragraph.split())
    return (
        {"description": re.split(r"(?<=\w\w\.) (?=[A-Z])", text)[0]}
        if text and is_own
        else {}
    )
