"""`show`: a spec after `extends`, `rebind` and `imports`, or some of its steps."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.spec.loader import load_spec
from codegen.spec.models import Selector
from codegen.spec.plain_data import spec_as_data, step_as_data
from codegen.spec.text.reader import read_value
from codegen.spec.text.tree import locate
from codegen.spec.text.yaml_writer import dump_spec
from codegen.spec.variants.selectors import candidates, select


class FoundStep(NamedTuple):
    # As a spec writes it.
    step: Any
    # Absent for the model's own steps.
    block: str | None
    # Where it was written, which may be in a base or an import.
    place: Place


@dataclass(frozen=True, slots=True)
class Shown:
    # The resolved spec as plain data; `str` gives it as YAML.
    spec: dict[str, Any]
    # The steps that `where` matches, if it was given.
    steps: list[FoundStep] | None

    def __str__(self) -> str:
        return dump_spec(self.spec)


def show(
    spec: str | os.PathLike[str], where: str | dict[str, Any] | None = None
) -> Shown:
    """Resolve a spec, and find the steps that a rule with this `where` would match.

    Raises `FindingsError` if the spec's structure is wrong or no step matches.
    """
    loaded = load_spec(Path(spec))
    if loaded.spec is None or has_errors(loaded.findings):
        raise FindingsError(*loaded.findings)
    if where is None:
        return Shown(spec_as_data(loaded), None)
    findings: list[Finding] = []
    selector = _read_selector(where, Place(loaded.path))
    among = candidates(loaded.spec, loaded.imported)
    matches = select(selector, among, loaded.spec, findings)
    if findings:
        raise FindingsError(*findings)
    steps = [
        FoundStep(step_as_data(step, loaded.spec), block, step.place)
        for step, block in matches
    ]
    return Shown(spec_as_data(loaded), steps)


def _read_selector(where: str | dict[str, Any], place: Place) -> Selector:
    """Take `Conv*`, `{type: Dense, index: -1}`, or that without its braces."""
    findings: list[Finding] = []
    try:
        if isinstance(where, str) and ":" in where:
            text = where if where.lstrip().startswith("{") else f"{{{where}}}"
            selector = Selector.read(read_value(text, place), findings)
        else:
            selector = Selector.read(locate(where, place), findings)
    except FindingsError as error:
        findings += error.findings
    if findings:
        raise FindingsError(
            *(
                Finding(f"in the selector: {each.message}", None, each.help)
                for each in findings
            )
        )
    return selector
