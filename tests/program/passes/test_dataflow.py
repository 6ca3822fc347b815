import pytest

from codegen.program.nodes import Let, all_steps
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import reads

HEAD = "params: {p: false, n: 2}\ninputs: {x: [2]}\nlayers:\n- ReLU\n"


class Origins(Analysis):
    """Finds the lines of the `let`s that each variable may be computed from."""

    def __init__(self, steps):
        super().__init__(default=frozenset(), worst=frozenset({"any"}))
        self.work = 0
        self.run(steps)

    def transfer(self, step):
        self.work += 1
        if isinstance(step, Let):
            read = (self[each.name.id] for each in reads(step.value))
            self[step.name] = frozenset({step.place.line}).union(*read)

    def join(self, one, other):
        self.work += 1
        return one | other


def test_arms_do_not_see_each_other_and_are_joined(program_of):
    steps = """\
- let: {a: 1, b: 1}
- if: p
  then: [{let: {a: 2}}]
  else: [{let: {b: =a}}]
"""
    origins = Origins(program_of(HEAD + steps).model.steps)
    assert (origins["a"], origins["b"]) == ({5, 7}, {5, 8})


def test_a_loop_is_followed_until_nothing_changes(program_of):
    steps = """\
- let: {a: 1, b: 1, c: 1}
- repeat: =n
  do:
  - let: {a: =b}
  - let: {b: =c}
  - let: {c: 2}
"""
    assert Origins(program_of(HEAD + steps).model.steps)["a"] == {5, 8, 9, 10}


def conditions(size):
    return "".join(f"- {{if: p, then: [let: {{v{n}: 1}}]}}\n" for n in range(size))


def nested_loops(size):
    steps = "let: {a: =a + 1}"
    for _ in range(size // 20):
        steps = f"{{repeat: 1, do: [{steps}, let: {{a: =a + 1}}]}}"
    return f"- let: {{a: 0}}\n- {steps}\n"


def shifts(size):
    """A fact moves on by one variable in each pass over this loop."""
    start = ", ".join(f"v{n}: 0" for n in range(size + 1))
    body = "".join(f"  - let: {{v{n}: =v{n + 1}}}\n" for n in range(size))
    return f"- let: {{{start}}}\n- repeat: =n\n  do:\n{body}"


@pytest.mark.parametrize("steps", [conditions, nested_loops, shifts])
def test_the_work_per_step_is_bounded(program_of, steps):
    steps = program_of(HEAD + steps(300)).model.steps
    assert Origins(steps).work < 100 * len([*all_steps(steps)])
