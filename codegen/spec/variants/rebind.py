"""Applies a variant's `rebind` rules, in order, to the steps as written."""

from collections.abc import Callable
from functools import partial

from codegen import limits
from codegen.findings import Finding, FindingsError, quote
from codegen.spec.models import Rule, Spec
from codegen.spec.steps import ResultStep, Step, all_steps
from codegen.spec.text.tree import Node
from codegen.spec.validate import check_nesting
from codegen.spec.variants import splice
from codegen.spec.variants.selectors import Match, candidates, select, type_of
from codegen.spec.variants.set_arguments import Setter, work_for

_ACTIONS = ("set", "remove", "replace", "before", "after")


def rebind(
    spec: Spec, rules: list[Rule], imported: frozenset[str], findings: list[Finding]
) -> Spec:
    """Return the spec after its rules. One that is wrong is reported and left out."""
    setter, work = Setter(), 0
    for rule in rules:
        if not _is_valid(rule, findings):
            continue
        assert rule.where
        among = candidates(spec, imported)
        matches = select(rule.where, among, spec, findings)
        size = sum(work_for(node) for node in rule.scalars())
        work += len(among) + (limits.REBIND_MATCH_WORK + size) * len(matches)
        if excess := _exceeded_limit(rule, len(among), len(matches), work):
            findings.append(Finding(excess, rule.place))
            break
        spec = _apply(rule, matches, spec, setter, findings)
        if any(check_nesting(spec)):
            break  # It is reported for the whole spec.
    return spec


def _is_valid(rule: Rule, findings: list[Finding]) -> bool:
    if rule.damaged or not rule.where or rule.where.damaged:
        return False
    actions = [action for action in _ACTIONS if getattr(rule, action) is not None]
    if not actions:
        help = "add `set`, `remove: true`, `replace`, `before` or `after`"
        findings.append(Finding("the rule has no action", rule.place, help))
        return False
    if len(actions) > 1 and (rule.remove or rule.replace is not None):
        message = f"a rule cannot have both `{actions[0]}` and `{actions[1]}`"
        findings.append(Finding(message, rule.place, "write one rule for each"))
        return False
    return True


def _exceeded_limit(rule: Rule, steps: int, matches: int, work: int) -> str | None:
    added = [*(rule.replace or ()), *(rule.before or ()), *(rule.after or ())]
    if steps + matches * len(list(all_steps(added))) > limits.MAX_WRITTEN_STEPS:
        return f"the rule would give the spec over {limits.MAX_WRITTEN_STEPS:,} steps"
    if work > limits.MAX_REBIND_WORK:
        return f"the rules take over {limits.MAX_REBIND_WORK:,} operations"
    return None


def _apply(
    rule: Rule,
    matches: list[Match],
    spec: Spec,
    setter: Setter,
    findings: list[Finding],
) -> Spec:
    def act(labels: set[str], step: Step) -> list[Step]:
        try:
            return _act(rule, step, labels, spec, setter)
        except FindingsError as error:
            findings.extend(_explained(each, rule, step) for each in error.findings)
            return [step]

    chosen = {id(match.step) for match in matches}
    bodies, layers = spec.bodies(), spec.layers
    blocks, entry_points = dict(spec.blocks), dict(spec.entry_points)
    for name in dict.fromkeys(match.block for match in matches):
        steps = _rewrite(bodies[name], chosen, partial(act, _labels(spec, name)))
        # A block or model with no steps left returns its input.
        steps = steps or [splice.link(Node("_", rule.place))]
        if name is None:
            layers = steps
        elif name in entry_points:
            entry_points[name] = entry_points[name].changed(layers=steps)
        else:
            blocks[name] = blocks[name].changed(layers=steps)
    return spec.changed(blocks=blocks, entry_points=entry_points, layers=layers)


def _labels(spec: Spec, body: str | None) -> set[str]:
    """Return the labels of the tensors in a block, an entry point or the model."""
    steps = all_steps(spec.bodies()[body])
    labels = {n.value for s in steps if isinstance(s, ResultStep) for n in s.labels}
    if block := spec.blocks.get(body or ""):
        inputs = [label.value for label in block.inputs] or ["inputs"]
        return labels.union(inputs, (n.value for n in block.optional), block.states)
    entry_point = spec.entry_points.get(body or "")
    return labels.union(
        entry_point.inputs if entry_point and entry_point.inputs else spec.inputs
    )


def _explained(finding: Finding, rule: Rule, step: Step) -> Finding:
    """Add a note with the rule or the step, since the finding points at only one of them."""
    subject, place = f"the rule matches {quote(type_of(step) or '')}", step.place
    if finding.place == step.place:
        subject, place = "the rule is", rule.place
    elif finding.place and finding.place.path != rule.place.path:
        return finding  # The inherited text is wrong with or without the rule.
    return finding._replace(notes=(f"{subject} at {place.path.name}:{place.line}",))


def _act(
    rule: Rule, step: Step, labels: set[str], spec: Spec, setter: Setter
) -> list[Step]:
    if rule.remove:
        return splice.remove(step, labels)
    if rule.replace is not None:
        return splice.replace(step, _copied(rule.replace), labels)
    if rule.set:
        step = setter.apply(step, rule.set, spec)
    *ahead, step = splice.before(step, _copied(rule.before or []))
    return [*ahead, *splice.after(step, _copied(rule.after or []))]


def _copied(steps: list[Step]) -> list[Step]:
    """Make each insertion a step of its own, so that a later rule can choose one."""
    return [
        step.changed(**{field: _copied(body) for field, body in step.bodies().items()})
        for step in steps
    ]


def _rewrite(
    steps: list[Step], chosen: set[int], act: Callable[[Step], list[Step]]
) -> list[Step]:
    result = []
    for step in steps:
        is_chosen, bodies = id(step) in chosen, step.bodies()
        if any(bodies.values()):
            bodies = {key: _rewrite(body, chosen, act) for key, body in bodies.items()}
            if not any(bodies.values()):
                continue  # An empty loop or condition is removed too.
            step = step.changed(**bodies)
        result += act(step) if is_chosen else [step]
    return splice.joined(result)
