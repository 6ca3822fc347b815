"""Chooses how each step reads its inputs: as `_`, by a label, or from a list.

Every choice is tried on all the recorded calls, so a label is given twice only where that
changes none of them.
"""

import ast
import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from codegen.importer.labels import label_for
from codegen.importer.tracing.merging import (
    Choice,
    Loop,
    Merged,
    Read,
    Step,
    lists_in,
    steps_in,
)
from codegen.importer.tracing.parameters import Hint, Parameters, Run, symbol
from codegen.importer.tracing.trace import NEEDS_LABELS, Node, Value
from codegen.namespace import Namespace

# One of the results of a step.
Result = tuple[Step, int]


@dataclass(eq=False, slots=True)
class _Label:
    results: set[Result]
    # Each read, with its step and the runs in which it goes by this label.
    reads: list[tuple[Step, dict[Run, Value]]] = field(default_factory=list)


def _executed(steps: list[Merged], run: Run) -> Iterator[tuple[Step, Run]]:
    for step in steps:
        if isinstance(step, Choice):
            yield from _executed(step.then + step.otherwise, run)
        elif isinstance(step, Loop):
            for number in range(step.variables.counts.get(run, 0)):
                yield from _executed(step.body, (*run, number))
        elif run in step.runs:
            yield step, run


def _kind(step: Step) -> tuple[str, str]:
    return step.node.type, step.node.template.partition("(")[0]


def _original(value: Value | None) -> Value | None:
    return _original(value.copy_of) if value and value.copy_of else value


class Labels:
    """`steps` start with one that gives the inputs, and end with one that reads the outputs."""

    def __init__(self, steps: list[Merged], parameters: Parameters) -> None:
        self.steps, self.parameters = steps, parameters
        self.start = steps_in(steps)[0]
        self._time()
        while not self._join_results():
            self._time()
        for step, read in self._reads():
            read.source = read.source or self._source(step, read)

    def _time(self) -> None:
        """Go through every call, and note when each value is made."""
        self.times: dict[tuple[Step, Run], int] = {}
        self.made: dict[Value, tuple[Result, int]] = {}
        self.writes: dict[tuple[Step, int], list[int]] = defaultdict(list)
        self.previous: dict[tuple[Step, Run], Value | None] = {}
        self.labels: dict[Result, _Label] = {}
        for call in range(len(self.parameters.calls)):
            previous = None
            for time, (step, run) in enumerate(_executed(self.steps, (call,))):
                node = step.runs[run]
                self.times[step, run], self.previous[step, run] = time, previous
                self.writes[step, call].append(time)
                for index, value in enumerate(node.outputs):
                    self.made[value] = (step, index), time
                if node.outputs and node.kind != "let":
                    previous = None if node.outputs[1:] else node.outputs[0]

    def _reads(self) -> list[tuple[Step, Read]]:
        return [
            (step, read)
            for step in steps_in(self.steps)
            for read in step.reads.values()
        ]

    def _is_previous(self, step: Step, read: Read) -> bool:
        if step.node.template == NEEDS_LABELS:
            return False
        return all(
            _original(self.previous[step, run]) is _original(v)
            for run, v in read.values.items()
        )

    def _results(self, values: Iterable[Value]) -> list[Result]:
        return list(dict.fromkeys(self.made[value][0] for value in values))

    def _holds(
        self, results: Iterable[Result], step: Step, values: dict[Run, Value]
    ) -> bool:
        """Whether a label that all the results go to has the value, in every run."""
        for run, value in values.items():
            now, latest = self.times[step, run], -1
            for maker, _ in results:
                times = self.writes[maker, run[0]]
                before = bisect.bisect_left(times, now)
                latest = max(latest, times[before - 1] if before else -1)
            if latest != self.made[value][1]:
                return False
        return True

    def _label(self, result: Result) -> _Label:
        return self.labels.setdefault(result, _Label({result}))

    def reassigns(self, index: int, read: Read) -> bool:
        """Give an input's label to the result that a read takes, if the input is not needed later."""
        results = self._results(read.values.values())
        labels = [self._label((self.start, index)), *map(self._label, results)]
        return isinstance(read.source, ast.Name) and bool(
            self._unite(labels, takes_input=True)
        )

    def _unite(
        self, labels: Iterable[_Label], *, takes_input: bool = False
    ) -> _Label | None:
        """Make one label of several, unless a step would then read something else."""
        parts = list(dict.fromkeys(labels))
        if len(parts) == 1:
            return parts[0]
        results = {result for label in parts for result in label.results}
        united = _Label(results, [read for label in parts for read in label.reads])
        makers = {step for step, _ in results}
        if (self.start in makers and not takes_input) or len(makers) < len(results):
            return None
        if not all(self._holds(results, *read) for read in united.reads):
            return None
        self.labels |= dict.fromkeys(results, united)
        return united

    def _join_results(self) -> bool:
        """Give one label to the results that one place reads. False if that took new steps."""
        shared: dict[frozenset[Result], list[tuple[Step, Read]]] = defaultdict(list)
        # A step that reads several rounds of another takes them all from a list.
        self.listed = {
            (step, results[0])
            for step, read in self._reads()
            if len(results := self._results(read.values.values())) == 1
            and not self._holds(results, step, read.values)
        }
        # So does the same step in a round where the list has only one item yet.
        kinds = {(_kind(step), result) for step, result in self.listed}
        self.listed |= {
            (step, result)
            for step, read in self._reads()
            for result in self._results(read.values.values())[:1]
            if (_kind(step), result) in kinds
            and "[" in step.node.template + "".join(step.node.call.values())
        }
        for step, read in self._reads():
            read.source, results = None, self._results(read.values.values())
            if len(results) == 1 and (step, results[0]) in self.listed:
                continue
            is_input = len(results) == 1 and results[0][0] is self.start
            if self._is_previous(step, read) and not (is_input and len(step.reads) > 1):
                read.source = ast.Name("_")
            elif results[1:] and all(maker is self.start for maker, _ in results):
                continue  # A test chooses between the inputs, of which one may be None.
            elif self._holds(results, step, read.values):
                shared[frozenset(results)].append((step, read))
        for _, reads in sorted(shared.items(), key=lambda pair: len(pair[0])):
            results = self._results(reads[0][1].values.values())
            wanted = _Label(set(), [(step, read.values) for step, read in reads])
            if len(results) == 1:
                self._label(results[0]).reads += wanted.reads
            elif not self._unite([wanted, *map(self._label, results)]):
                inputs = [result for result in results if result[0] is self.start]
                for result in inputs or self._needed_later(results) or results:
                    self._copy(result, [read for _, read in reads])
                return False
            for _, read in reads:
                read.source = self._symbol(results[0])
        return True

    def _needed_later(self, results: list[Result]) -> list[Result]:
        """Return those that a step reads after another of them has been made."""
        return [
            result
            for result in results
            if not all(
                self._holds({*results, *self._label(result).results}, *read)
                for read in self._label(result).reads
            )
        ]

    def _copy(self, result: Result, reads: list[Read]) -> None:
        """Add a step that gives a result a second label, for these reads."""
        maker, index = result
        originals = {run: node.outputs[index] for run, node in maker.runs.items()}
        name = None if maker is self.start else maker.node.outputs[index].name
        copies = {v: Value(name, v.is_plain, copy_of=v) for v in originals.values()}
        kind = "let" if maker.node.outputs[index].is_plain else "op"
        steps = next(inner for inner in lists_in(self.steps) if maker in inner)
        position = steps.index(maker) + 1
        if maker is self.start and (choice := self._choice_instead(reads)):
            taken = {run for step in steps_in(choice.then) for run in step.runs}
            originals = {
                run: value for run, value in originals.items() if run not in taken
            }
            copies = {value: copies[value] for value in originals.values()}
            steps, position = choice.otherwise, 0
        runs = {run: Node(kind, "_0", [v], [copies[v]]) for run, v in originals.items()}  # type: ignore[arg-type]
        step = Step(runs, maker.loops)
        step.parts["value"] = step.read(originals)
        steps.insert(position, step)
        for read in reads:
            read.values = {run: copies.get(v, v) for run, v in read.values.items()}

    def _choice_instead(self, reads: list[Read]) -> Choice | None:
        """Return the `if` without an `else` whose last result is read in place of an input."""
        for choice in self.steps:
            if (
                isinstance(choice, Choice)
                and not choice.otherwise
                and choice.then
                and isinstance(last := choice.then[-1], Step)
            ):
                wanted = {
                    (run[:1] in last.runs, self.made[v][0][0])
                    for read in reads
                    for run, v in read.values.items()
                }
                is_whole = all(
                    run[:1] in last.runs
                    for step in steps_in(choice.then)
                    for run in step.runs
                )
                if is_whole and wanted == {(True, last), (False, self.start)}:
                    return choice
        return None

    @staticmethod
    def _symbol(result: Result) -> ast.Name:
        return symbol("result", f"{id(result[0])},{result[1]}")

    def _source(self, step: Step, read: Read) -> ast.expr:
        """Return an expression for what no one label can hold."""
        source: ast.expr | None = None
        remaining: dict[Run, Value] = {}
        for result in reversed(self._results(read.values.values())):
            values = {r: v for r, v in read.values.items() if self.made[v][0] == result}
            remaining |= values
            results = self.labels[result].results if result in self.labels else [result]
            if (step, result) not in self.listed and self._holds(results, step, values):
                self._label(result).reads.append((step, values))
                own: ast.expr = self._symbol(result)
            else:
                own = self._item(result, step, values)
            if source is not None:
                hint = Hint("use_first", node=step.node, is_test=True)
                test = self.parameters.expression(
                    {run: run in values for run in remaining}, step.loops, hint
                )
                own = ast.IfExp(test, own, source)
            source = own
        assert source
        return source

    def _item(self, result: Result, step: Step, values: dict[Run, Value]) -> ast.expr:
        """Read a result of an earlier round from a list."""
        maker, _ = result
        if len(maker.node.outputs) > 1 or maker.node.kind == "let":
            raise IrregularLoopError
        maker.appends = symbol("list", id(maker)).id
        forwards, backwards = {}, {}
        for run, value in values.items():
            times = self.writes[maker, run[0]]
            forwards[run] = times.index(self.made[value][1])
            backwards[run] = forwards[run] - bisect.bisect_left(
                times, self.times[step, run]
            )
        last = max(values)
        is_backwards = (
            len(values) > 1 and forwards[last] < forwards[min(values)]
        ) or len(set(backwards.values())) < len(set(forwards.values()))
        position = self.parameters.expression(
            backwards if is_backwards else forwards,
            step.loops,
            Hint("index", is_index=True),
        )
        return ast.Subscript(ast.Name(maker.appends), position)

    def list_length(self, name: str, step: Step) -> int | None:
        """Return how many items a list has when a step reads it, if that is always the same."""
        (maker,) = (each for each in steps_in(self.steps) if each.appends == name)
        lengths = {
            bisect.bisect_left(self.writes[maker, run[0]], self.times[step, run])
            for run in step.runs
        }
        return lengths.pop() if len(lengths) == 1 else None

    def names(self, namespace: Namespace, given: dict[Result, str]) -> dict[str, str]:
        """Name the labels and lists, by symbol. Some results are `given` theirs."""
        names: dict[_Label, str] = {self._label(r): name for r, name in given.items()}
        holders: dict[tuple[str, bool], list[Result]] = defaultdict(list)
        chosen: dict[Result, str] = {
            r: name for label, name in names.items() for r in label.results
        }
        for result in sorted(
            self.labels.keys() - chosen.keys(),
            key=lambda r: (self._first_time(r), r[1]),
        ):
            if result in chosen:
                continue
            label = self.labels[result]
            word = self._word(label)
            word = "x" if word == "inputs" else word
            others = holders[word, result[0].node.kind == "let"]
            other = next(
                (x for x in others if self._unite([self.labels[x], label])), None
            )
            name = chosen[other] if other else namespace.claim(word)
            others += [] if other else [result]
            chosen |= dict.fromkeys(label.results, name)
        symbols = {}
        for (step, index), name in chosen.items():
            step.labels[index] = symbols[self._symbol((step, index)).id] = name
        for step in steps_in(self.steps):
            if step.appends:
                word = self._word(_Label({(step, 0)}))
                symbols[step.appends] = namespace.claim(
                    "outputs" if word == "x" else f"{word.removesuffix('s')}s"
                )
            # Each result of a step with several needs a label.
            for index, value in enumerate(
                step.node.outputs if step.node.outputs[1:] else ()
            ):
                if index not in step.labels:
                    step.labels[index] = namespace.claim(
                        label_for(value.name or "unused")
                    )
        return symbols

    def _first_time(self, result: Result) -> tuple[int, int]:
        run = min(result[0].runs)
        return run[0], self.times[result[0], run]

    def _word(self, label: _Label) -> str:
        results = sorted(label.results, key=self._first_time)
        values = [step.node.outputs[index] for step, index in results]
        # The name of a copy is taken by its original.
        for value in sorted(values, key=lambda value: bool(value.copy_of)):
            if value.name:
                return label_for(value.name)
        node = results[-1][0].node
        if node.kind == "let":
            return "size"
        pieces = [
            x for x in node.name or () if isinstance(x, str) or not results[-1][0].loops
        ]
        stem = re.sub("_+", "_", "".join(map(str, pieces)))
        return label_for(stem) if len(results) == 1 else "x"


class IrregularLoopError(Exception):
    """A step reads a result of an earlier round that no list can hold."""
