"""A diff as plain text. The Markdown is made of the same lines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from codegen.diff.layers import Difference, LayerChange
from codegen.diff.models import Diff, ModelDiff
from codegen.findings import Place, harmless
from codegen.project.paths import shown
from codegen.report.columns import aligned
from codegen.report.totals import TITLES, Totals
from codegen.report.units import count_text
from codegen.wording import counted, cut, first_few

_MARKS = {"added": "+", "removed": "-", "changed": "~", "moved": ">"}
# What follows from a layer's input and its place, and so differs between a step's layers.
_EFFECTS = ("name", "from", "params", "output")
_MOST_NAMES = 3
_MOST_KEYS = 8
_WIDEST_VALUE = 200


def as_text(diff: Diff) -> str:
    """The findings are not part of it."""
    parts = []
    for model in diff.models:
        lines = [f"{model.name} ({harmless(shown(model.spec))}): {model.status}"]
        for title, rows in sections(model):
            lines += [f"  {title}", *(f"    {row}" for row in rows)]
        headings, *figures = figure_table(model)
        lines += (f"  {row}" for row in aligned([headings, *figures], "<>>>>"))
        lines += (f"  {row}" for row in verdicts(model))
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, conclusion(diff)])


def conclusion(diff: Diff) -> str:
    statuses = [model.status for model in diff.models]
    counts = [
        f"{counted(statuses.count(status), 'model')} {status}"
        for status in ("changed", "added", "removed")
        if status in statuses
    ]
    sentences = [f"{', '.join(counts)}."] if counts else []
    if not diff.ok:
        sentences.append("Specs with errors were not compared.")
    return " ".join(sentences) or "No model changed."


def where(place: Place) -> str:
    return harmless(shown(place.path)) + f":{place.line}" * bool(place.line)


def _cut(text: str) -> str:
    return harmless(cut(text, _WIDEST_VALUE))


def _without_common_start(old: str, new: str) -> tuple[str, str]:
    """Drop a long common start, so that what differs is not cut off."""
    common = takewhile(bool, map(str.__eq__, old, new))
    start = sum(common) - _WIDEST_VALUE // 2
    is_long = max(len(old), len(new)) > _WIDEST_VALUE
    return (
        (f"...{old[start:]}", f"...{new[start:]}")
        if is_long and start > 0
        else (old, new)
    )


def sections(model: ModelDiff) -> Iterator[tuple[str, list[str]]]:
    ends = [*_ends("input", model.inputs), *_ends("output", model.outputs)]
    parts = {
        "Edits": [*_edits(model)],
        "Layers": [*_layers(model.layers)],
        "Inputs and outputs": ends,
    }
    return ((title, rows) for title, rows in parts.items() if rows)


def _edits(model: ModelDiff) -> Iterator[str]:
    for kind, old, new, place in model.edits:
        if kind == "moved":
            yield f"> {_cut(new or '')}  ({where(place)}, moved)"
            continue
        if old and new:
            old, new = _without_common_start(old, new)
        if old is not None:
            yield f"- {_cut(old)}" + f"  ({where(place)})" * (new is None)
        if new is not None:
            yield f"+ {_cut(new)}  ({where(place)})"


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
        line = f"{_MARKS[kind]} {names} ({type}, {where(place)})"
        yield f"{line}: {', '.join(details)}" if details else line


def _find(what: str, differences: Iterable[Difference]) -> Difference | None:
    return next((each for each in differences if each.what == what), None)


def _ends(role: str, differences: Iterable[Difference]) -> Iterator[str]:
    for label, old, new in differences:
        mark = "~" if old and new else "+" if new else "-"
        name = role if label == role else f"{role} {harmless(label)}"
        yield f"{mark} {name}: {' -> '.join(filter(None, (old, new)))}"


def _difference(difference: Difference) -> str:
    old, new = _without_common_start(
        difference.old or "unset", difference.new or "unset"
    )
    return f"{harmless(difference.what)} {_cut(old)} -> {_cut(new)}"


def _listed(names: Sequence[str], most: int) -> str:
    return first_few([*map(_cut, names)], most)


def figure_table(model: ModelDiff) -> list[list[str]]:
    """Return a table, with its headings."""
    before, after = model.before, model.after
    sides = {"Before": before, "After": after}
    present = {title: totals for title, totals in sides.items() if totals}
    keys = [key for key in TITLES if any(key in t.figures for t in present.values())]
    columns = {"": [TITLES[key] for key in keys]}
    for title, totals in present.items():
        columns[title] = [count_text(totals.figures[key]) for key in keys]
    if before and after:
        pairs = ((before.figures[key], after.figures[key]) for key in keys)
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


def verdicts(model: ModelDiff) -> Iterator[str]:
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
        caveat = ", but into other steps; see the warning" * _has_shifted_layers(model)
        adapters = " The LoRA factors start fresh." * bool(weights.fresh)
        yield f"Checkpoints: they load{caveat}.{adapters}"
        return
    if weights.loads is None:
        yield "Checkpoints: the spec does not tell whether they load."
    else:
        counts = f"weights: {len(weights.copied)} copied, {len(weights.fresh)} fresh, {len(weights.unused)} unused"
        yield f"Checkpoints: they load only with skip_mismatch ({counts})."
    for title in ("fresh", "unused", "unknown"):
        if keys := getattr(weights, title):
            yield f"  {title}: {_listed(keys, _MOST_KEYS)}"


def _has_shifted_layers(model: ModelDiff) -> bool:
    """A warning may be about a step that does not run with these parameters."""
    places = {warning.place for warning in model.warnings}
    return bool(places) and any(
        change.place in places or _find("name", change.differences)
        for change in model.layers
    )
