"""Warns where an edit has changed which step a default name, such as `dense_1`, means."""

from collections.abc import Iterator

from codegen.diff.edits import Edits
from codegen.findings import Finding, quote
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.trace import Group, Trace, TraceNode
from codegen.program.nodes import Call


def shifted_names(edits: Edits, before: Trace, after: Trace) -> Iterator[Finding]:
    """Weights are loaded by name, so they would reach another step, or none."""
    weightless = _without_weights(before)
    # A step's layers have the round of each enclosing loop in their names.
    depths = edits.loop_depths()
    for old_calls, new_calls, partners in edits.layer_steps():
        holders = {(call.name, depths[call]): call for call in new_calls}
        saved = {(c.name, depths[c]): c for c in old_calls if c not in weightless}
        former = {call.name for call in partners}
        origins = {new: old for old, new in partners.items()}
        for new in new_calls:
            if not new.has_default_name:
                continue
            old, donor = origins.get(new), saved.get((new.name, depths[new]))
            if old is None:
                if donor and donor not in partners:
                    yield _inherited(str(new.name), new, "one that was removed")
            elif (
                isinstance(old.name, str)
                and old.name != new.name
                and depths[old] == depths[new]  # Otherwise no name would keep them.
                and old not in weightless
                and (old.has_default_name or new.name in former)
            ):
                heir = holders.get((old.name, depths[old]))
                yield _renamed(old.name, new, heir, is_overwritten=bool(donor))
    yield from _passed_by_rounds(edits, before, after, weightless)


def _passed_by_rounds(
    edits: Edits, before: Trace, after: Trace, weightless: set[Call | None]
) -> Iterator[Finding]:
    """`dense_1` is both a second step and round 1 of a first one that is in a loop."""
    saved = {each.name: each for each in _calls(before)}
    partners = {a: b for _, _, pairs in edits.layer_steps() for a, b in pairs.items()}
    warned = set()
    for new in _calls(after):
        old, step = saved.get(new.name), new.origin
        if not (old and old.origin and step and step.has_default_name):
            continue
        if (
            old.origin.name
            != step.name  # Equal names were compared without the traces.
            and partners.get(old.origin) is not step
            # Equal steps that become one loop, or the reverse, should keep the weights.
            and old.arguments != new.arguments
            and old.origin not in weightless
            and step not in warned
        ):
            warned.add(step)
            yield _inherited(new.name, step, "another")


def _calls(trace: Trace) -> Iterator[TraceNode | Group]:
    for node in trace.nodes:
        yield node
        yield from node.group.lineage() if node.group else []


def _without_weights(trace: Trace) -> set[Call | None]:
    """Return the steps that ran and made no weights. One that did not run may make some."""
    steps: dict[bool, set[Call | None]] = {True: set(), False: set()}
    for node in trace.nodes:
        groups = node.group.lineage() if node.group else []
        steps[node.cost.params != 0] |= {node.origin, *(g.origin for g in groups)}
    return steps[False] - steps[True]


def _renamed(
    name: str, step: Call, heir: Call | None, *, is_overwritten: bool
) -> Finding:
    present = quote(str(step.name))
    message = f"this step was named {quote(name)}, and is now {present}"
    note = "its saved weights no longer reach it"
    if heir:
        line = line_of(heir.place, step.place)
        message = f"the default name {quote(name)} has passed from this step to the one on {line}"
        note = "saved weights load by name, so this step's would go to that one"
    elif is_overwritten:
        note = (
            f"saved weights load by name, so it would get those of the former {present}"
        )
    help = f"to keep its weights, write `name: {name}` on this step"
    return Finding(message, step.place, help, (note,), "warning")


def _inherited(name: str, step: Call, donor: str) -> Finding:
    message = f"the default name {quote(name)} has passed to this step from {donor}"
    note = "saved weights load by name, so this step would get that one's"
    help = f"to start it fresh, write `name: new_{step.name}` on this step"
    return Finding(message, step.place, help, (note,), "warning")
