"""A sweep as a table, as CSV and as JSON data."""

import csv
import io
import json
from typing import Any

from codegen.findings import Finding, harmless
from codegen.report.columns import aligned
from codegen.report.sweep import Candidate, Sweep
from codegen.report.totals import TITLES
from codegen.report.units import count_text
from codegen.wording import counted

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(sweep: Sweep) -> str:
    candidates = sweep.candidates
    figures = [name for name in sweep.figures if name != "trainable_params"]
    labels = [*_labels(candidates[0], sweep)]
    has_verdict = sweep.has_limits or any(each.errors for each in candidates)
    rows = [[*map(harmless, labels), *(TITLES[name] for name in figures), "Fits"]]
    for each in candidates:
        counts = (count_text(each.figure(n)) if each.totals else "-" for n in figures)
        values = (harmless(_text(value)) for value in _labels(each, sweep).values())
        rows.append([*values, *counts, harmless(_verdict(each))])
    alignments = "<" * len(labels) + ">" * len(figures) + "<" * has_verdict
    total = counted(len(candidates), "candidate")
    if sweep.has_limits:
        total += f", {sum(each.fits for each in candidates):,} within the limits"
    if invalid := sum(each.totals is None for each in candidates):
        total += f", {invalid:,} invalid"
    return "\n".join([*aligned(rows, alignments), f"{total}."])


def as_csv(sweep: Sweep) -> str:
    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    labels = _labels(sweep.candidates[0], sweep)
    writer.writerow([*labels, *sweep.figures, "fits", "problems"])
    for each in sweep.candidates:
        values = map(_cell, _labels(each, sweep).values())
        figures = map(each.figure, sweep.figures)  # None becomes an empty cell.
        verdict = map(_cell, (each.fits, "; ".join(_problems(each))))
        writer.writerow([*values, *figures, *verdict])
    return output.getvalue()


def as_json(sweep: Sweep) -> dict[str, Any]:
    candidates = [
        {
            "params": each.params,
            "varied": each.varied,
            "file": each.file and each.file.as_posix(),
            **{name: each.figure(name) for name in sweep.figures},
            "valid": each.totals is not None,
            "fits": each.fits,
            "problems": _problems(each),
        }
        for each in sweep.candidates
    ]
    return {"name": sweep.name, "candidates": candidates}


def _labels(candidate: Candidate, sweep: Sweep) -> dict[str, Any]:
    """Return what tells a row from the others, by the column's heading."""
    if not sweep.has_starts:
        return candidate.varied
    start = candidate.file.as_posix() if candidate.file else candidate.params
    heading = "--params" if "file" in candidate.varied else "file"
    return {heading: start, **candidate.varied}


def _problems(candidate: Candidate) -> list[str]:
    if candidate.totals:
        return [*candidate.totals.problems]
    return [*map(_located, candidate.errors)]


def _located(error: Finding) -> str:
    if (place := error.place) and place.line:
        return f"{error.message} ({place.path.name}:{place.line})"
    return error.message


def _verdict(candidate: Candidate) -> str:
    if candidate.fits:
        return "yes"
    first, *others = _problems(candidate)
    more = f" (and {len(others)} more)" if others else ""
    return f"{'no' if candidate.totals else 'invalid'}: {first}{more}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _cell(value: Any) -> str:
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return json.dumps(value) if is_formula else _text(value)
