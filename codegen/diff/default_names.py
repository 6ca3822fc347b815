"""Warns where an edit has changed which step a default name, such as `dense_1`, means."""

from collections.abc import Iterator

from codegen.diff.edits import Edits
from codegen.findings import Finding, quote
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.trace import Trace
from codegen.program.nodes import Call


def shifted_names(edits: Edits, old_trace: Trace) -> Iterator[Finding]:
    """Weights are loaded by name, so they would reach another step, or none."""
    weightless = _without_weights(old_trace)
    for old_calls, new_calls, partners in edits.layer_steps():
        holders = {call.name: call for call in new_calls}
        former = {call.name for call in partners}
        for old, new in partners.items():
            if not (isinstance(old.name, str) and isinstance(new.name, str)):
                continue
            if old.name == new.name or not new.has_default_name:
                continue
            is_by_accident = old.has_default_name or new.name in former
            if is_by_accident and old not in weightless:
                yield _warning(old.name, new, holders.get(old.name))
        gone = {c.name for c in old_calls if c not in partners and c not in weightless}
        kept = set(partners.values())
        for new in new_calls:
            if new not in kept and new.has_default_name and new.name in gone:
                yield _inherited(new)


def _without_weights(trace: Trace) -> set[Call | None]:
    """Return the steps that ran and made no weights. One that did not run may make some."""
    steps: dict[bool, set[Call | None]] = {True: set(), False: set()}
    for node in trace.nodes:
        groups = node.group.lineage() if node.group else []
        steps[node.cost.params != 0] |= {node.origin, *(g.origin for g in groups)}
    return steps[False] - steps[True]


def _warning(name: str, step: Call, heir: Call | None) -> Finding:
    message = f"this step was named {quote(name)}, and is now {quote(str(step.name))}"
    note = "its saved weights no longer reach it"
    if heir:
        line = line_of(heir.place, step.place)
        message = f"the default name {quote(name)} has passed from this step to the one on {line}"
        note = "saved weights load by name, so this step's would go to that one"
    help = f"to keep its weights, write `name: {name}` on this step"
    return Finding(message, step.place, help, (note,), "warning")


def _inherited(step: Call) -> Finding:
    message = f"the default name {quote(str(step.name))} has passed to this new step from one that was removed"
    note = "saved weights load by name, so this step would get the removed one's"
    help = f"to start it fresh, write `name: new_{step.name}` on this step"
    return Finding(message, step.place, help, (note,), "warning")
