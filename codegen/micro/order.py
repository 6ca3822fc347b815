"""The order in which the converter lists operators, and so the device runs them."""

from collections import defaultdict

from codegen.micro.graph import Graph, Operator, Value


def sort_operators(graph: Graph) -> None:
    """Sort as TensorFlow's importer does: depth first from the inputs and weights, by name."""
    readers: dict[Value, list[Operator]] = defaultdict(list)
    missing = {}
    for operator in sorted(graph.operators, key=_name)[::-1]:
        missing[operator] = len(operator.inputs)
        for value in operator.inputs:
            readers[value].append(operator)
    order = []

    def source_name(value: Value) -> str:
        if not value.is_constant:
            return value.origins[0]
        name = f"{graph.name}/{value.origins[0]}"
        # A weight is an argument of the traced function, under a flattened name.
        return name.replace("/", "_") if value.scales else name

    sources = sorted((v for v in readers if not v.producer), key=source_name)
    ready = [operator for operator, count in missing.items() if not count]
    available = sources[::-1]
    while ready or available:
        if ready:
            order.append(operator := ready.pop())
            values = operator.outputs
        else:
            values = [available.pop()]
        for value in values:
            for reader in readers[value]:
                missing[reader] -= 1
                if not missing[reader]:
                    ready.append(reader)
    graph.operators = order


def _name(operator: Operator) -> str:
    return operator.outputs[0].origins[0]
