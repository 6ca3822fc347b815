"""Chooses what the attribute or variable that holds a step's layer is called."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

from codegen.catalog.signature import Signature
from codegen.namespace import identifier
from codegen.program.nodes import Block, Call, For, Foreign, If, Step, all_steps
from codegen.spec.default_names import snake_case

# The usual short words for Keras' layers: `conv` for `Conv2D`, and so on.
_SHORT_FORMS = (
    (r".+_normalization", "norm"),
    (r".+_attention", "attention"),
    (r".*pooling\dd", "pool"),
    (r".+_dropout(\dd)?", "dropout"),
    (r"(.+?)_?\dd(.*)", r"\1\2"),
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def kind_word(step: Call) -> str:
    return "block" if isinstance(step.layer.maker, Block) else "layer"


def ending_in(stem: str, word: str) -> str:
    return stem if stem.endswith(word) else f"{stem}_{word}"


def layer_stems(block: Block) -> dict[Call, str]:
    """Return a name for each step's layer: the written one, or else what it is for.

    Names may still repeat, or be reserved.
    """
    following = dict(_neighbours(block.steps))
    loops = [step for step in following if isinstance(step, For)]
    looped = set(all_steps(loops))
    stems: dict[Call, str] = {}
    groups: dict[tuple[str, bool], list[Call]] = {}
    for step in following:
        if not isinstance(step, Call):
            continue
        if isinstance(step.name, str) and not step.has_default_name:
            stems[step] = step.name
        else:
            groups.setdefault((_short_word(step), step in looped), []).append(step)
    for steps in groups.values():
        stems |= _told_apart(steps, following, steps[0] in looped)
    return {s: identifier(stem, f"{kind_word(s)}_") for s, stem in stems.items()}


def _told_apart(
    steps: list[Call], following: Mapping[Step, Step | None], in_loop: bool
) -> dict[Call, str]:
    """Name steps of one kind: by their role, else by their type, else by number."""
    word = _short_word(steps[0])
    if len(steps) == 1:
        return {steps[0]: word}
    roles = {step: _role(step, following[step]) for step in steps}
    counts = Counter(roles.values())
    stems = {
        step: ending_in(role, word)
        for step, role in roles.items()
        if role and counts[role] == 1
    }
    rest = [step for step in steps if step not in stems]
    types = Counter(map(_type_name, rest))
    for position, step in enumerate(rest):
        if not in_loop:
            # The number is that of the layer's own name, so that the two agree.
            number = re.findall(r"_\d+$", str(step.name))
            stems[step] = "".join(
                [_type_name(step) if len(types) > 1 else word, *number]
            )
        elif len(rest) == 1:
            stems[step] = word
        elif types[_type_name(step)] == 1:
            stems[step] = _type_name(step)
        elif len(rest) <= len(_ORDINALS):
            stems[step] = f"{_ORDINALS[position]}_{word}"
        else:
            stems[step] = f"{word}_{position + 1}"
    return stems


def _role(step: Call, following: Step | None) -> str | None:
    """Return the step's label or list, or for a normalization what it prepares for."""
    labels = [*step.target.labels[:1], (step.target.append or "").removesuffix("s")]
    for label in labels:
        # A label such as `normed` only repeats what the layer does.
        if len(label) > 1 and not label.endswith("ed"):
            return label
    if _short_word(step) == "norm" and isinstance(following, Call):
        word = _short_word(following)
        if word == "attention" or kind_word(following) == "block":
            return word
    return None


def _type_name(step: Call) -> str:
    maker = step.layer.maker
    path = maker.path if isinstance(maker, Foreign) else maker.name
    return snake_case(path.rpartition(".")[2])


def _short_word(step: Call) -> str:
    name = _type_name(step)
    if isinstance(step.layer.maker, Signature):
        for pattern, short in _SHORT_FORMS:
            if found := re.fullmatch(pattern, name):
                return found.expand(short)
    return name


def _neighbours(steps: list[Step]) -> Iterator[tuple[Step, Step | None]]:
    """Yield every step, in written order, with the next one of its own list."""
    for step, following in pairwise([*steps, None]):
        assert step
        yield step, following
        if isinstance(step, If):
            yield from _neighbours(step.then)
            yield from _neighbours(step.otherwise)
        elif isinstance(step, For):
            yield from _neighbours(step.body)
