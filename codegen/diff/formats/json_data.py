"""A diff as JSON data."""

from collections.abc import Iterable
from typing import Any

from codegen.diff.layers import Difference
from codegen.diff.models import Diff, ModelDiff
from codegen.findings import Place
from codegen.project.paths import shown
from codegen.report.totals import Totals


def as_json(diff: Diff) -> dict[str, Any]:
    return {"ok": diff.ok, "models": [_model_json(model) for model in diff.models]}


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
