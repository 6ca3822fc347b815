"""What follows from a spec's text alone: default names, and which blocks are custom."""

import json
import re
from collections import defaultdict
from itertools import count

STEP_KEYS = {"from", "as", "append", "name", "trainable", "mask", "dtype"}
STEP_KEYS |= {"then", "else", "do", "message"}
WITHOUT_RESULT = {"let", "loss", "assign", "assert"}
NOT_LAYERS = {"op", "use", "if", "elif", "for", "repeat", *WITHOUT_RESULT}
# As a key, `training` only pins the mode.
_ONLY_IN_CUSTOM_LAYERS = r'\bops\.shape\(|\brandom\.\w+\(|\.mask\b|\btraining\b(?!":)'


def kind_of(step):
    """Return the key that says what a step is: `if`, `op`, a layer, a block..."""
    [kind] = step.keys() - STEP_KEYS
    return kind


def setting(step, key, default=None):
    """Return `name` or `trainable`, which may also stand among the arguments."""
    arguments = step[kind_of(step)]
    among_arguments = arguments if isinstance(arguments, dict) else {}
    return step.get(key, among_arguments.get(key, default))


def inputs_of(block):
    """Return the labels of a block's required inputs, and of its optional ones."""
    optional = block.get("optional", [])
    return [x for x in block.get("inputs", ["inputs"]) if x not in optional], optional


def spelled_out(steps):
    """Return a copy of the steps in which each is a mapping."""
    steps = [{step: None} if isinstance(step, str) else step for step in steps]
    return [
        step | {k: spelled_out(step[k]) for k in ("then", "else", "do") if k in step}
        for step in steps
    ]


def walk(steps, loops=0):
    """Yield every step in written order, with the number of loops around it."""
    for step in steps:
        yield step, loops
        yield from walk([*step.get("then", []), *step.get("else", [])], loops)
        yield from walk(step.get("do", []), loops + 1)


def with_names(steps, taken=()):
    """Return the steps of one block, with a `name` on every layer and block call."""
    steps = spelled_out(steps)
    calls = [(s, loops) for s, loops in walk(steps) if kind_of(s) not in NOT_LAYERS]
    taken = [*taken, *(name for step, _ in calls if (name := setting(step, "name")))]
    unnamed = defaultdict(list)
    for step, loops in calls:
        if not setting(step, "name"):
            unnamed[_snake_case(kind_of(step))].append((step, loops))
    for stem, group in unnamed.items():
        # A round of `dense` must not pass for `dense_1`, which stands one loop out.
        is_ambiguous = any(loops == group[0][1] - 1 for _, loops in group)
        names = (f"{stem}_{n}" if n else stem for n in count(int(is_ambiguous)))
        for step, loops in group:
            step["name"] = next(n for n in names if _is_free(n, loops, taken))
    return steps


def _is_free(name, loops, taken):
    pattern = rf"{name}((_\d+){{{loops}}})?"
    return not any(re.fullmatch(pattern, other) for other in taken)


def _snake_case(name):
    word_starts = "(?<=[a-z])(?=[A-Z])|(?<=..)(?=[A-Z][a-z])"
    return re.sub(word_starts, "_", name.replace("ReLU", "Relu")).lower()


def custom_layers(blocks):
    """Return the names of the blocks that are custom layers."""
    kinds = {
        name: {kind_of(step) for step, _ in walk(spelled_out(block["layers"]))}
        for name, block in blocks.items()
    }
    pending = [
        name
        for name, block in blocks.items()
        if block.get("weights")
        or block.get("states")
        or "loss" in kinds[name]
        or re.search(_ONLY_IN_CUSTOM_LAYERS, json.dumps(block["layers"]))
    ]
    custom = set()
    while pending:
        custom.add(name := pending.pop())
        pending += (kinds[name] & blocks.keys()) - custom
    return custom
