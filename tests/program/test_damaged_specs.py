"""However a spec is damaged, compiling gives findings or a program, and no traceback."""

import copy
import json
import random
from pathlib import Path

import pytest

from codegen.findings import Place, has_errors
from codegen.program.compiler import compile_spec
from codegen.program.nodes import Expression, all_steps, all_values, is_broken
from codegen.spec.text.reader import read_value

HERE = Path(__file__).parent
SOURCES = [
    *(path for path in sorted(HERE.parents[1].glob("specs/*.yaml"))),
    *(
        path
        for path in sorted(HERE.glob("mistakes/*.yaml"))
        if "too_many" not in path.name
    ),
]
ODD = [
    None,
    True,
    0,
    -1,
    2.5,
    "",
    "=",
    "_",
    "=_",
    "=_.shape",
    "=[]",
    "=(1, None)",
    "={'a': 1}",
    "[_, _]",
    [],
    {},
]


def slots(data):
    if isinstance(data, dict | list):
        for key in list(data) if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from slots(data[key])


def damaged(specs, chance):
    spec = copy.deepcopy(chance.choice(specs))
    donors = list(slots(spec)) + list(slots(chance.choice(specs)))
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice(list(slots(spec)) or [(spec, "layers")])
        donor, donor_key = chance.choice(donors)
        part = copy.deepcopy(chance.choice(list(slots(donor)) or [(ODD, 0)]))
        match chance.randrange(5):
            case 0 if spec:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(chance.choice(ODD))
            case 2 if isinstance(holder, dict) and spec:
                holder[str(donor_key)] = holder.pop(key)
            case _:
                holder[key] = part[0][part[1]]
    return spec


@pytest.mark.parametrize("count", [400, pytest.param(30_000, marks=pytest.mark.sweep)])
def test_no_damage_gives_a_traceback(tmp_path, count):
    specs = [
        read_value(path.read_text("utf-8"), Place(path)).plain() for path in SOURCES
    ]
    specs = [spec for spec in specs if not {"extends", "imports"} & spec.keys()]
    path = tmp_path / "damaged.json"
    for seed in range(count):
        path.write_text(json.dumps(damaged(specs, random.Random(seed))))
        program, findings, _ = compile_spec(path, modules=["my_package"])
        assert all(finding.place for finding in findings), seed
        if program:
            assert not has_errors(findings)
            steps = [
                s for b in [program.model, *program.blocks] for s in all_steps(b.steps)
            ]
            values = all_values(*(value for step in steps for value in step.values))
            assert not any(
                isinstance(v, Expression) and is_broken(v.tree) for v in values
            ), seed
