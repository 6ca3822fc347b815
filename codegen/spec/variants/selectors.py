"""Finds the steps that a `where` names."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from codegen.findings import Finding, nearest_or_all, quote
from codegen.spec.callees import signature_of
from codegen.spec.models import Selector, Spec
from codegen.spec.steps import KINDS, LayerStep, Step, all_steps
from codegen.spec.text.tree import Node

_KIND_NAMES = {kind: key for key, kind in KINDS.items()}


class Match(NamedTuple):
    step: Step
    # Or its entry point. Absent for the model's own steps.
    block: str | None


def used_blocks(spec: Spec, imported: frozenset[str]) -> list[str]:
    """Return the spec's own blocks and the imported ones in use, in written order."""
    used = set(spec.blocks) - imported
    waiting = [steps for name, steps in spec.bodies().items() if name not in imported]
    while waiting and imported:
        for step in all_steps(waiting.pop()):
            for name in _names_in(step):
                if name in spec.blocks and name not in used:
                    used.add(name)
                    waiting.append(spec.blocks[name].layers)
    return [name for name in spec.blocks if name in used]


def _names_in(step: Step) -> Iterator[str]:
    """Yield what may name a block: the layer, and the objects among its arguments."""
    if isinstance(step, LayerStep):
        yield step.layer
        if step.arguments:
            yield from _words_in(step.arguments)


def _words_in(node: Node[Any]) -> Iterator[str]:
    if isinstance(node.value, dict):
        yield from node.value
    elif isinstance(node.value, str):
        yield node.value
    for child in node.children():
        yield from _words_in(child)


def candidates(spec: Spec, imported: frozenset[str]) -> list[Match]:
    """Return every step that a rule can reach, with the model's own last."""
    unused = spec.blocks.keys() - used_blocks(spec, imported)
    return [
        Match(step, name)
        for name, steps in spec.bodies().items()
        if name not in unused
        for step in all_steps(steps)
    ]


def select(
    where: Selector, among: list[Match], spec: Spec, findings: list[Finding]
) -> list[Match]:
    """Return the steps that match. Finding none is an error."""
    matches = among
    for part, pattern in (
        ("block", where.block),
        ("type", where.type),
        ("name", where.name),
    ):
        if pattern is None:
            continue
        known = [_text_of(part, match) for match in matches]
        fitting = {
            text
            for text in set(known)
            if text and _fits(part, text, pattern.value, spec)
        }
        if not fitting:
            findings.append(_explain(part, pattern, known, matches is not among))
            return []
        pairs = zip(matches, known, strict=True)
        matches = [match for match, text in pairs if text in fitting]
    if where.index is None:
        return matches
    if -len(matches) <= where.index.value < len(matches):
        return [matches[where.index.value]]
    message = (
        f"no step has the index {where.index.value} among the {len(matches)} that match"
    )
    help = "count from 0, or from -1 for the last"
    findings.append(Finding(message, where.index.place, help))
    return []


def type_of(step: Step) -> str | None:
    """Return its layer as written, or the key that marks its kind."""
    return step.layer if isinstance(step, LayerStep) else _KIND_NAMES.get(type(step))


def _text_of(part: str, match: Match) -> str | None:
    step = match.step
    if part == "type":
        return type_of(step)
    if part == "name":
        return step.name.value if isinstance(step, LayerStep) and step.name else None
    return match.block


def _fits(part: str, text: str, pattern: str, spec: Spec) -> bool:
    if text == pattern:
        return True
    if part != "type" or text in spec.blocks:
        return fnmatchcase(text, pattern)
    if text in KINDS:  # A glob is for layers and blocks.
        return False
    spellings = {text, text.rpartition(".")[2], _canonical(text)}
    return any(
        fnmatchcase(each.lower(), wanted.lower())
        for each in spellings
        for wanted in {pattern, _canonical(pattern)}
    )


def _canonical(layer: str) -> str:
    signature = signature_of(layer)
    return signature.name if signature else layer


def _explain(
    part: str, pattern: Node[str], known: list[str | None], is_narrowed: bool
) -> Finding:
    texts = list(dict.fromkeys(filter(None, known)))
    relation = "is in the block" if part == "block" else f"has the {part}"
    subject = "no step that matches the rest of `where`" if is_narrowed else "no step"
    help = nearest_or_all(pattern.value, texts, f"the {part}s are")
    if not help and part == "name":
        help = "only a `name` that is written counts; choose by `type` and `index`"
    return Finding(f"{subject} {relation} {quote(pattern.value)}", pattern.place, help)
