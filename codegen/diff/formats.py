"""A diff as text, as Markdown and as JSON data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from codegen.diff.layers import Difference, LayerChange
from codegen.diff.models import Diff, ModelDiff
from codegen.findings import Finding, Place, harmless
from codegen.project.paths import shown
from codegen.report.columns import aligned
from codegen.report.totals import TITLES, Totals
from codegen.report.units import count_text

_MARKS = {"added": "+", "removed": "-", "changed": "~", "moved": ">"}
# What follows from a layer's input and its place, and so differs between a step's layers.
_EFFECTS = ("name", "from", "params", "output")
_MOST_NAMES = 3
_MOST_KEYS = 8
_WIDEST_VALUE = 200
# GitHub refuses a comment of over 65,536 characters.
_LONGEST_MARKDOWN = 60_000
_MOST_MARKDOWN_LINES = 60


def as_text(diff: Diff) -> str:
    """The findings are not part of it."""
    parts = []
    for model in diff.models:
        lines = [f"{model.name} ({harmless(shown(model.spec))}): {model.status}"]
        for title, rows in _sections(model):
            lines += [f"  {title}", *(f"    {row}" for row in rows)]
        headings, *figures = _figures(model)
        lines += (f"  {row}" for row in aligned([headings, *figures], "<>>>>"))
        lines += (f"  {row}" for row in _verdicts(model))
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, _conclusion(diff)])


def as_markdown(diff: Diff) -> str:
    """Users' text stands only in code spans and code blocks."""
    own = {warning for model in diff.models for warning in model.warnings}
    parts = [_conclusion(diff)]
    if others := [finding for finding in diff.findings if finding not in own]:
        parts.append(_fenced(_findings(others), "text"))
    room = _LONGEST_MARKDOWN - sum(map(len, parts))
    for count, model in enumerate(diff.models):
        part = "\n\n".join(_markdown_parts(model))
        if (room := room - len(part) - 2) < 0:
            parts.append(f"{_models(len(diff.models) - count)} left out, for length.")
            break
        parts.append(part)
    return "\n\n".join(parts)


def as_json(diff: Diff) -> dict[str, Any]:
    return {"ok": diff.ok, "models": [_model_json(model) for model in diff.models]}


def _conclusion(diff: Diff) -> str:
    statuses = [model.status for model in diff.models]
    counts = [
        f"{_models(statuses.count(status))} {status}"
        for status in ("changed", "added", "removed")
        if status in statuses
    ]
    sentences = [f"{', '.join(counts)}."] if counts else []
    if not diff.ok:
        sentences.append("Specs with errors were not compared.")
    return " ".join(sentences) or "No model changed."


def _models(count: int) -> str:
    return f"{count} model{'s' * (count != 1)}"


def _where(place: Place) -> str:
    return harmless(shown(place.path)) + f":{place.line}" * bool(place.line)


def _cut(text: str) -> str:
    is_long = len(text) > _WIDEST_VALUE
    return harmless(f"{text[: _WIDEST_VALUE - 3]}..." if is_long else text)


def _from_difference(old: str, new: str) -> tuple[str, str]:
    """Drop a long common start, so that what differs is not cut off."""
    common = takewhile(bool, map(str.__eq__, old, new))
    start = sum(common) - _WIDEST_VALUE // 2
    is_long = max(len(old), len(new)) > _WIDEST_VALUE
    return (
        (f"...{old[start:]}", f"...{new[start:]}")
        if is_long and start > 0
        else (old, new)
    )


def _sections(model: ModelDiff) -> Iterator[tuple[str, list[str]]]:
    ends = [*_ends("input", model.inputs), *_ends("output", model.outputs)]
    sections = {
        "Edits": [*_edits(model)],
        "Layers": [*_layers(model.layers)],
        "Inputs and outputs": ends,
    }
    return ((title, rows) for title, rows in sections.items() if rows)


def _edits(model: ModelDiff) -> Iterator[str]:
    for kind, old, new, place in model.edits:
        if kind == "moved":
            yield f"> {_cut(new or '')}  ({_where(place)}, moved)"
            continue
        if old and new:
            old, new = _from_difference(old, new)
        if old is not None:
            yield f"- {_cut(old)}" + f"  ({_where(place)})" * (new is None)
        if new is not None:
            yield f"+ {_cut(new)}  ({_where(place)})"


def _layers(changes: Sequence[LayerChange]) -> Iterator[str]:
    """Give one line to the layers of one step whose arguments changed alike."""
    alike: dict[LayerChange, list[LayerChange]] = {}
    for change in changes:
        causes = tuple(d for d in change.differences if d.what not in _EFFECTS)
        alike.setdefault(change._replace(name="", differences=causes), []).append(
            change
        )
    for (kind, _, type, place, _), members in alike.items():
        names = _listed([member.name for member in members], _MOST_NAMES)
        details = []
        for what in dict.fromkeys(d.what for each in members for d in each.differences):
            first, *others = (_find(what, each.differences) for each in members)
            is_uniform = first and all(other == first for other in others)
            details.append(
                _difference(first) if first and is_uniform else f"{what} changed"
            )
        line = f"{_MARKS[kind]} {names} ({type}, {_where(place)})"
        yield f"{line}: {', '.join(details)}" if details else line


def _find(what: str, differences: Iterable[Difference]) -> Difference | None:
    return next((each for each in differences if each.what == what), None)


def _ends(role: str, differences: Iterable[Difference]) -> Iterator[str]:
    for label, old, new in differences:
        mark = "~" if old and new else "+" if new else "-"
        name = role if label == role else f"{role} {harmless(label)}"
        yield f"{mark} {name}: {' -> '.join(filter(None, (old, new)))}"


def _difference(difference: Difference) -> str:
    old, new = _from_difference(difference.old or "unset", difference.new or "unset")
    return f"{harmless(difference.what)} {_cut(old)} -> {_cut(new)}"


def _listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(_cut, names[:most])) + more


def _figures(model: ModelDiff) -> list[list[str]]:
    """Return a table, with its headings."""
    before, after = model.before, model.after
    sides = {"Before": before, "After": after}
    present = {title: totals for title, totals in sides.items() if totals}
    keys = [*(after or before or Totals({}, {}, ())).figures]
    columns = {"": [TITLES[key] for key in keys]}
    for title, totals in present.items():
        columns[title] = [count_text(totals.figures.get(key)) for key in keys]
    if before and after:
        pairs = ((before.figures.get(key), after.figures[key]) for key in keys)
        columns["Change"] = [_change(*pair) for pair in pairs]
    if any(totals.budget for totals in present.values()):
        columns["Budget"] = [_ceiling(present.values(), key) for key in keys]
    return [[*columns], *map(list, zip(*columns.values(), strict=True))]


def _change(old: int | None, new: int | None) -> str:
    if old is None or new is None or old == new:
        return ""
    return f"{new - old:+,}" + (f" ({new / old - 1:+.1%})" if old else "")


def _ceiling(sides: Iterable[Totals], key: str) -> str:
    ceilings = [*dict.fromkeys(totals.ceiling(key) for totals in sides)]
    texts = ("none" if most is None else f"{most:,}" for most in ceilings)
    return "" if ceilings == [None] else " -> ".join(texts)


def _verdicts(model: ModelDiff) -> Iterator[str]:
    before, after = model.before, model.after
    if after and (after.budget or after.problems or (before and before.problems)):
        verdict = "fits" if after.fits else "does not fit"
        if before and before.fits != after.fits:
            verdict += "; it did before" if before.fits else "; it did not before"
        yield f"Budget: the model {verdict}."
        yield from (f"  * {harmless(problem)}" for problem in after.problems)
    if not (before and after):
        return
    weights = model.weights
    if weights.loads:
        caveat = ", but into other steps; see the warning" if model.warnings else ""
        yield f"Checkpoints: they load{caveat}."
        return
    if weights.loads is None:
        yield "Checkpoints: the spec does not tell whether they load."
    else:
        counts = f"weights: {len(weights.copied)} copied, {len(weights.fresh)} fresh, {len(weights.unused)} unused"
        yield f"Checkpoints: they load only with skip_mismatch ({counts})."
    for title in ("fresh", "unused", "unknown"):
        if keys := getattr(weights, title):
            yield f"  {title}: {_listed(keys, _MOST_KEYS)}"


def _findings(findings: Iterable[Finding]) -> Iterator[str]:
    for message, place, help, notes, severity in findings:
        where = f"{_where(place)}: " if place else ""
        yield f"{severity}: {where}{harmless(message)}"
        yield from (f"  note: {harmless(note)}" for note in notes)
        yield from [f"  help: {harmless(help)}"] if help else []


def _markdown_parts(model: ModelDiff) -> Iterator[str]:
    path = harmless(shown(model.spec))
    ticks = "`" * (_longest_run(path) + 1)
    span = f"{ticks} {path} {ticks}" if "`" in path else f"`{path}`"
    yield f"### `{model.name}` {model.status} ({span})"
    headings, *rows = _figures(model)
    rule = ["---", *["---:"] * (len(headings) - 1)]
    yield "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])
    if verdicts := [*_verdicts(model), *_findings(model.warnings)]:
        yield _fenced(verdicts, "text")
    for title, lines in _sections(model):
        yield f"**{title}**"
        yield _fenced(lines, "diff")


def _fenced(lines: Iterable[str], language: str) -> str:
    kept = [*lines]
    if (surplus := len(kept) - _MOST_MARKDOWN_LINES) > 0:
        kept[_MOST_MARKDOWN_LINES:] = [f"... and {surplus} more lines"]
    text = "\n".join(kept)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _model_json(model: ModelDiff) -> dict[str, Any]:
    return {
        "name": model.name,
        "spec": shown(model.spec),
        "status": model.status,
        "edits": [
            {"kind": kind, "old": old, "new": new, **_place_json(place)}
            for kind, old, new, place in model.edits
        ],
        "layers": [
            {
                "kind": change.kind,
                "name": change.name,
                "type": change.type,
                **_place_json(change.place),
                "differences": _differences_json(change.differences),
            }
            for change in model.layers
        ],
        "inputs": _differences_json(model.inputs),
        "outputs": _differences_json(model.outputs),
        "before": _totals_json(model.before),
        "after": _totals_json(model.after),
        "weights": {"loads": model.weights.loads, **model.weights._asdict()},
    }


def _place_json(place: Place) -> dict[str, Any]:
    return {"file": shown(place.path), "line": place.line or None}


def _differences_json(differences: Iterable[Difference]) -> dict[str, Any]:
    return {what: {"old": old, "new": new} for what, old, new in differences}


def _totals_json(totals: Totals | None) -> dict[str, Any] | None:
    return totals and {**totals.as_json(), "budget": totals.budget}
