"""Finds the steps that give attention a copy, because another step reads the tensor.

That is a step in a parallel branch, or a later layer that uses masks.

The copy is made at all parameters if any path needs it. So this follows many paths
through the spec's text, taking conditions and numbers of rounds at random.
"""

import re
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, count, product
from operator import or_
from random import Random

from keras import tree

from tests.oracle.outline import WITHOUT_RESULT, inputs_of, kind_of, setting, walk

PATHS = 200
MAY_RETURN_INPUT = {"Activation", "Dropout", "GaussianNoise", "Identity"}
USE_MASKS = {"MultiHeadAttention", "BatchNormalization", "GlobalAveragePooling1D"}
USE_MASKS |= {"RNN", "GRU", "LSTM", "SimpleRNN", "Bidirectional"}


@dataclass(frozen=True)
class _Flow:
    """The tensors that a value may be, and the calls that it is computed from."""

    tensors: frozenset = frozenset()
    calls: frozenset = frozenset()

    def __or__(self, other):
        return _Flow(self.tensors | other.tensors, self.calls | other.calls)


@dataclass(frozen=True, eq=False)
class _Reader:
    step: dict | None  # None for whatever reads the outputs.
    arguments: dict  # A `_Flow` by its written text.
    # The calls of blocks that it stands in, from the outermost.
    within: tuple

    @cached_property
    def given(self):
        return _together(self.arguments.values())


def copied_arguments(spec, blocks):
    """Return a pair of a step's `id` and a text under its `from`, for each copy."""
    random, copied = Random(0), set()
    has_attention = "MultiHeadAttention" in str(spec)
    for _ in range(PATHS if has_attention else 0):
        path = _Path(spec, blocks, random)
        for attention, other in product(path.attentions, path.readers):
            shared = attention.given.tensors & other.given.tensors
            if shared and _needs_the_mask(other, attention, other in path.mask_users):
                around = (*attention.within, attention)
                call = next(each for each in around if each not in other.within)
                texts = (
                    t for t, flow in call.arguments.items() if flow.tensors & shared
                )
                copied |= {(id(call.step), text) for text in texts}
    return copied


def _needs_the_mask(reader, attention, uses_masks):
    if reader is attention or reader in attention.given.calls:
        return False
    return uses_masks or attention not in reader.given.calls


class _Path:
    def __init__(self, spec, blocks, random):
        self.blocks, self.random, self.numbers = blocks, random, count()
        self.readers, self.attentions, self.mask_users = [], [], set()
        self._body(spec, {label: self._new() for label in spec["inputs"]}, ())

    def _new(self):
        return _Flow(frozenset({next(self.numbers)}))

    def _body(self, block, inputs, within):
        variables = inputs | {"_": next(iter(inputs.values()))}
        for step in self._taken(block["layers"]):
            self._step(step, block, variables, within)
        outputs = [variables.get(x, _Flow()) for x in block.get("outputs", ["_"])]
        self.readers += [_Reader(None, {"": flow}, within) for flow in outputs]
        return _together(outputs)

    def _taken(self, steps):
        is_decided = False
        for step in steps:
            match kind_of(step):
                case "elif" if is_decided:
                    pass
                case "if" | "elif":
                    is_decided = self.random.random() < 0.5
                    yield from self._taken(
                        step.get("then" if is_decided else "else", [])
                    )
                case "for" | "repeat":
                    for _ in range(self._rounds(step)):
                        yield from self._taken(step["do"])
                case kind if kind in WITHOUT_RESULT:
                    pass
                case _:
                    yield step

    def _rounds(self, loop):
        written = loop.get("repeat")
        return written if isinstance(written, int) else self.random.randrange(3)

    def _step(self, step, block, variables, within):
        if "op" in step:
            result = self._read(step["op"], variables)
        else:
            texts = (
                x for x in tree.flatten(step.get("from", "_")) if isinstance(x, str)
            )
            reader = _Reader(step, {x: self._read(x, variables) for x in texts}, within)
            self.readers.append(reader)
            result = self._call(reader, _called(step, block))
        if "mask" in step:
            result = self._new() | _Flow(calls=result.calls)
        for label in ["_", *tree.flatten(step.get("as", []))]:
            variables[label] = result
        if label := step.get("append"):
            variables[label] = variables.get(label, _Flow()) | result

    def _call(self, reader, kind):
        after = _Flow(calls=reader.given.calls | {reader})
        if kind in USE_MASKS:
            self.mask_users.add(reader)
        if kind == "MultiHeadAttention":
            self.attentions.append(reader)
        if block := self.blocks.get(kind):
            labels, written = chain(*inputs_of(block)), reader.step.get("from", "_")
            if not isinstance(written, dict):
                written = dict(zip(labels, tree.flatten(written), strict=False))
            given = {x: text for x, text in written.items() if x != "training"}
            inputs = {x: reader.arguments[text] | after for x, text in given.items()}
            return self._body(block, inputs, (*reader.within, reader))
        return after | (reader.given if kind in MAY_RETURN_INPUT else self._new())

    def _read(self, text, variables):
        names = re.findall(r"(?<![\w.])\w+\b(?!\.shape)", text)
        flow = _together(variables[name] for name in names if name in variables)
        hands_on = re.fullmatch(r"\w+(\[-?\d+\])?|\[.*\]|ops\.cast\(\w+,[^()]*\)", text)
        return flow if hands_on else self._new() | _Flow(calls=flow.calls)


def _called(step, block):
    """Return the kind of layer or block that a step calls."""
    if name := step.get("use"):
        named = {setting(s, "name"): s for s, _ in walk(block["layers"])}
        step = named.get(name) or named[re.sub(r'^=f"|_(\d+|{\w+}")$', "", name)]
    return kind_of(step)


def _together(flows):
    return reduce(or_, flows, _Flow())
