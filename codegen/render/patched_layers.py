"""Decides which of Keras' layers a package replaces by a subclass without their fault.

Each one keeps a functional model's file from opening in plain Keras, so it is used
only where the spec can meet the fault.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codegen.catalog import lookup
from codegen.catalog.releases import oldest_path
from codegen.catalog.signature import Signature
from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    Foreign,
    Mask,
    Object,
    Use,
    all_values,
)
from codegen.render.traits import Traits, is_named

# The required arguments of a layer's `build`, and the optional one.
BuildShapes = tuple[tuple[str, ...], str]


class PatchedLayer(NamedTuple):
    name: str
    passes_mask: bool
    # Whether it may be given a masked sequence and an initial state.
    takes_state: bool
    # Whether it is an `RNN` that may run one of the spec's own cells.
    runs_cells: bool
    # Whether a step that has `mask` calls it, so that no warning of a lost mask is due.
    is_remasked: bool
    # The arguments of its `build`, if that has to keep it frozen.
    build_shapes: BuildShapes | None

    @property
    def base(self) -> str:
        """Where the layer that it extends lives under `keras`."""
        signature = lookup.find("layer", self.name)
        assert signature
        return oldest_path(signature)


def patched_layers(traits: Mapping[Block, Traits]) -> list[PatchedLayer]:
    frozen = _frozen_layers(traits)
    has_masks = may_make_mask(traits)
    masked = set(_mask_droppers(traits) if has_masks else ())
    runners = {"RNN"} if any(block.states for block in traits) else set()
    given_states = runners.union(_given_states(traits) if has_masks else ())
    masked |= given_states | ({"Bidirectional"} if runners else set())
    remasked = {
        maker.name
        for each in traits.values()
        for call in each.remasked
        if isinstance(maker := call.layer.maker, Signature) and _warns_of_masks(maker)
    }
    others = {"Equalization"}
    if has_masks and _hides_masks(traits):
        others.add("Concatenate")
    return [
        PatchedLayer(
            name,
            name in masked,
            name in given_states,
            name in runners,
            name in remasked,
            frozen.get(name),
        )
        for name in sorted({*frozen, *masked, *remasked, *others})
    ]


def _frozen_layers(traits: Mapping[Block, Traits]) -> dict[str, BuildShapes]:
    """Return the layers that some step may freeze, but whose sublayers would train."""
    names: dict[str, BuildShapes] = {}
    blocks: set[Block] = set()
    for block, each in reversed(list(traits.items())):
        layers = [call.layer for call in each.calls if call.trainable]
        for layer in each.objects if block in blocks else all_values(*layers):
            match layer:
                case Object(Signature(name=name, build=[*required, optional])):
                    names[name] = tuple(required), optional
                case Object(Block() as inner):
                    blocks.add(inner)
    return names


def _mask_droppers(traits: Mapping[Block, Traits]) -> Iterator[str]:
    """Yield the layers that may get a mask which Keras 3.16.0 would not pass on."""
    for each in traits.values():
        for layer in filter(_keeps_time_axis, each.objects):
            assert isinstance(layer.maker, Signature)
            yield layer.maker.name


def _given_states(traits: Mapping[Block, Traits]) -> Iterator[str]:
    """Yield the layers whose `initial_state` may keep Keras from passing them a mask."""
    for step in (step for each in traits.values() for step in each.steps):
        if isinstance(step, Call | Use) and "initial_state" in step.inputs:
            maker = step.origin.layer.maker
            if isinstance(maker, Signature):
                yield maker.name


def _warns_of_masks(layer: Signature) -> bool:
    """Whether Keras warns when this layer gets a mask, and a subclass can prevent it."""
    if layer.family != "layer" or "mask_zero" in layer.arguments:
        return False
    if layer.name == "EinsumDense":  # Keras would not quantize a subclass of it.
        return False
    return not any("mask" in flag for flag in layer.flags)


def _hides_masks(traits: Mapping[Block, Traits]) -> bool:
    """Whether a mask may come out of a layer that does not show it while tracing shapes."""
    return any(
        each.is_pinned(call)
        or (
            isinstance(block := call.layer.maker, Block)
            and (block.is_layer or call.trainable or call in each.uses)
        )
        for each in traits.values()
        for call in (*each.calls, *each.uses)
    )


def may_make_mask(traits: Mapping[Block, Traits]) -> bool:
    return any(map(_block_may_make_mask, traits.values()))


def _block_may_make_mask(traits: Traits) -> bool:
    callers = (caller for call in traits.calls for caller in traits.callers(call))
    is_written = any(isinstance(step, Mask) for step in traits.steps)
    return (
        is_written
        or any("mask" in caller.inputs for caller in callers)
        or any(
            (isinstance(layer.maker, Foreign) and not layer.is_reference)
            or "makes_mask" in layer.flags
            or _may_be_set(layer, "mask_zero")
            for layer in traits.objects
        )
    )


def _keeps_time_axis(layer: Object) -> bool:
    if is_named(layer, "Bidirectional"):
        match layer.arguments["layer"]:
            case Object(Signature()) as inner:
                return _keeps_time_axis(inner)
        return True
    return is_named(layer, "TimeDistributed") or _may_be_set(layer, "return_sequences")


def _may_be_set(layer: Object, argument: str) -> bool:
    match layer.maker, layer.arguments.get(argument):
        case Signature(), Expression(ast.Constant(value)):
            return bool(value)
        case Signature(), Expression():
            return True
    return False
