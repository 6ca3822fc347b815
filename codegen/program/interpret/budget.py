"""Checks a model's totals against its `budget`."""

from collections.abc import Iterator

from codegen.findings import Finding
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.trace import Trace
from codegen.program.nodes import Program

_NOUNS = {
    "params": "parameters",
    "macs": "multiply-accumulates",
    "weight_bytes": "bytes of weights",
}


def overruns(program: Program, trace: Trace) -> Iterator[Finding]:
    for measure, (ceiling, place) in program.budget.items():
        known, is_complete = trace.total(measure)
        shares = {node: getattr(node.cost, measure) for node in trace.nodes}
        if known > ceiling:
            largest = max(shares, key=lambda node: shares[node] or 0)
            count = f"{known:,}" if is_complete else f"at least {known:,}"
            yield Finding(
                f"the model has {count} {_NOUNS[measure]}, over its budget of {ceiling:,}",
                place,
                f"the largest share is {shares[largest]:,}, of `{largest.name}` on {line_of(largest.place, place)}",
            )
        elif not is_complete:
            node = next(node for node, share in shares.items() if share is None)
            is_free = any(None in (flow.shape or ())[1:] for flow in node.inputs)
            yield Finding(
                f"the budget cannot be checked: the {_NOUNS[measure]} of `{node.name}` on {line_of(node.place, place)} are unknown",
                place,
                ("give the input's axes fixed lengths, or " if is_free else "")
                + f"take `{measure}` out of the budget",
            )
