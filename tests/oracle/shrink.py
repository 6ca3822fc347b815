"""Cuts a failing random spec down to the steps that its fault needs.

Run `python -m tests.oracle.shrink SEED`.
"""

import re
import sys
from dataclasses import replace

import yaml

from tests.oracle.judge import Fault, judge
from tests.oracle.random_specs import random_case


def shrink(case):
    """Return a case with the same fault, from which no further part can go."""
    symptom = _symptom(case)
    while True:
        smaller = (each for each in _smaller_cases(case) if _symptom(each) == symptom)
        if (found := next(smaller, None)) is None:
            return case
        case = found


def fault_of(case):
    try:
        judge(case)
    except Fault as fault:
        return fault
    return None


def _symptom(case):
    """Return what stays the same about a fault while its spec shrinks."""
    try:
        judge(case)
    except Fault as fault:
        if fault.kind == "refused":
            return re.sub(r"\S*net\.json|`.*?`|\d|\n.*", "", fault.details)
        return fault.kind, re.findall(r"raises \w+|builds", fault.details)
    except Exception as error:  # A cut may leave a spec that no longer makes sense.
        return type(error)
    return None


def _smaller_cases(case):
    if len(case.parameter_sets) > 1:
        yield from (replace(case, parameter_sets=[p]) for p in case.parameter_sets)
    for spec in _smaller(case.spec):
        spec = _without_unused(spec)
        declared = spec.get("params", {})
        sets = [{k: p[k] for k in p if k in declared} for p in case.parameter_sets]
        yield replace(case, spec=spec, parameter_sets=sets)


def _smaller(value):
    """Yield copies with a key or some steps left out, or a body in its step's place."""
    if isinstance(value, dict):
        for key in value:
            yield {k: item for k, item in value.items() if k != key}
        for key in value:
            if key not in ("params", "types", "functions", "inputs"):
                yield from (value | {key: item} for item in _smaller(value[key]))
    elif isinstance(value, list) and any(isinstance(step, dict) for step in value):
        for count in (8, 4, 3, 2, 1):
            for start in range(len(value) - count + 1):
                yield value[:start] + value[start + count :]
        for index, step in enumerate(value):
            keys = step if isinstance(step, dict) else ()
            bodies = [step[key] for key in keys if key in ("then", "else", "do")]
            for steps in [*bodies, *([smaller] for smaller in _smaller(step))]:
                yield value[:index] + steps + value[index + 1 :]


def _without_unused(block):
    """Drop the definitions that nothing else mentions."""
    block = dict(block)
    for key in block.keys() & {"blocks", "params", "functions", "types"}:
        words = re.findall(r"\w+", str(block))
        block[key] = {k: v for k, v in block[key].items() if words.count(k) > 1}
    return block


def main(seed):
    case = random_case(seed)
    if fault_of(case) is None:
        sys.exit(f"Seed {seed} shows no fault.")
    case = shrink(case)
    print(yaml.safe_dump(case.spec, sort_keys=False, default_flow_style=None))
    print(fault_of(case))


if __name__ == "__main__":
    main(int(sys.argv[1]))
