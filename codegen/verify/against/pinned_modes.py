"""Compares the `training` that calls pin, which inference does not show."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from codegen.findings import Place
from codegen.importer.config.differences import KERAS_2, LAST_TO_SAVE_DEFAULT_TRAINING
from codegen.importer.graph import Layer, wrapped
from codegen.importer.readers.source import Source
from codegen.program.nodes import Call, Expression, Program, Use, all_steps
from codegen.verify.against.config_check import is_random_in_training
from codegen.verify.against.pairing import Pairing
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.results import MismatchError

_COMPUTED = object()


def check_pinned_modes(
    source: Source, pairing: Pairing, target: SpecModel, program: Program
) -> None:
    modes = _spec_modes(target, program)
    free = {x.name: x.type for x in target.trace.nodes if x.role == "layer"}
    for name in pairing.names.values():
        free.pop(name, None)
    for saved in filter(_depends_on_mode, pairing.layers):
        theirs = pairing.modes[saved]
        if saved in pairing.names:
            names = [pairing.names[saved]]
        else:  # Any layer of its class that has no partner may stand for it.
            names = [name for name, kind in free.items() if kind == saved.type]
        ignored = {None, False} if _may_be_default(source, saved) else set()
        if names and not any(
            _COMPUTED in modes[name] or modes[name] - ignored == theirs - ignored
            for name in names
        ):
            raise MismatchError(
                f"the original and the spec differ at layer `{names[0]}` in training",
                f"it is called with {_described(theirs)} in the original"
                f" and with {_described(modes[names[0]])} in the spec",
                layer=names[0],
            )


def _depends_on_mode(layer: Layer) -> bool:
    return any(
        part.todo or part.graph or is_random_in_training(part)
        # Frozen, it uses its moving statistics in either mode.
        or (part.type == "BatchNormalization" and part.trainable and layer.trainable)
        or part.arguments.get("dropout")
        or part.arguments.get("recurrent_dropout")
        for part in (layer, *wrapped(layer))
    )


def _may_be_default(source: Source, layer: Layer) -> bool:
    """Whether the file cannot tell `training=False` from the default that Keras saved."""
    if layer.todo:
        return KERAS_2 < source.version <= LAST_TO_SAVE_DEFAULT_TRAINING
    is_undated = source.form == "json" and layer.type != "BatchNormalization"
    return is_undated and source.version == LAST_TO_SAVE_DEFAULT_TRAINING


def _spec_modes(target: SpecModel, program: Program) -> dict[str, set[Any]]:
    """Return the modes of the calls of each layer and block. The innermost pin counts."""
    pins: dict[Place, Any] = {}
    for block in (program.model, *program.blocks):
        for step in all_steps(block.steps):
            if isinstance(step, Call | Use) and (pin := step.inputs.get("training")):
                tree = pin.tree if isinstance(pin, Expression) else None
                pins[step.place] = (
                    tree.value if isinstance(tree, ast.Constant) else _COMPUTED
                )
    modes: dict[str, set[Any]] = defaultdict(set)
    for node in target.trace.nodes:
        mode = None
        for call in (*(node.group.lineage() if node.group else ()), node):
            if pins.get(call.place) is not None:
                mode = pins[call.place]
            modes[call.name].add(mode)
    return modes


def _described(modes: Iterable[Any]) -> str:
    words = ("the model's mode" if x is None else f"training={x}" for x in modes)
    return " and ".join(sorted(words))
