"""Making a spec of an existing model, and proving that it is that model."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.importer.document import make_document
from codegen.importer.readers.live_model import live_source, source_of
from codegen.project.atomic_files import write_file
from codegen.spec.text.yaml_writer import dump_spec

if TYPE_CHECKING:
    from codegen.verify.results import Report

AnyPath = str | os.PathLike[str]


class Imported(NamedTuple):
    # The spec, as YAML.
    text: str
    # How many layers and operations the model has.
    layers: int
    # An error for each TODO that the spec holds, and warnings.
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return not has_errors(self.findings)


def import_model(
    model: AnyPath | Any,
    output: AnyPath | None = None,
    *,
    custom: Mapping[str, str] | None = None,
    flat: bool = False,
    force: bool = False,
) -> Imported:
    """Make a spec of `model`, and write it to `output` if that is given.

    `model` is a file, "keras.applications.ResNet50", "my_module:build_model" or a Keras
    model. `custom` maps the names of its own classes to dotted paths. Raises
    `FindingsError` if it cannot be read, or if `output` exists and `force` is not set.
    """
    path = None if output is None else Path(output)
    if path and path.is_file():
        if (
            isinstance(model, str | os.PathLike)
            and Path(model).exists()
            and path.samefile(model)
        ):
            raise FindingsError(Finding("this is the model's own file", Place(path)))
        if not force:
            help = "choose another name, or overwrite it with --force"
            raise FindingsError(Finding("this file exists already", Place(path), help))
    if isinstance(model, str | os.PathLike):
        source, _ = source_of(model if isinstance(model, str) else Path(model))
    else:
        source = live_source(model, model.name)
    document = make_document(source, custom or {}, flat=flat)
    if path and path.suffix.lower() == ".json":
        import json

        text = json.dumps(document.data, indent=2, ensure_ascii=False) + "\n"
    else:
        text = dump_spec(document.data)
    if path:
        write_file(path, text.encode(errors="backslashreplace"))
    todos = _todo_findings(document.todos, text, path)
    return Imported(text, document.size, (*document.warnings, *todos))


def _todo_findings(todos: list[str], text: str, path: Path | None) -> list[Finding]:
    """`todos` are in the order in which the text has them."""
    if path is None:
        return [Finding(todo) for todo in todos]
    places = [
        Place(path, number, mark.start(1) + 1, len("TODO"))
        for number, line in enumerate(text.split("\n"), 1)
        for mark in re.finditer(r'(?:^ *(?:- )?|\{|, )"?(TODO)"?: ', line)
    ]
    return [Finding(todo, place) for todo, place in zip(todos, places, strict=False)]


def verify_against(
    spec: AnyPath,
    model: AnyPath,
    *,
    output: AnyPath | None = None,
    backend: str | None = None,
    params: Iterable[str] = (),
    data: AnyPath | None = None,
    save_weights: AnyPath | None = None,
    force: bool = False,
) -> "Report":
    """Give the code generated from `spec` the weights of `model`, and compare outputs.

    `params` are written as for `--set`. `data` names an .npz file of inputs, and maybe
    of the outputs that `model` gave. `save_weights` names a .weights.h5 file for the
    generated code, which is written unless a difference is found; `force` overwrites it.
    """
    from codegen.api.generation import check
    from codegen.verify.against.launch import run_against

    return run_against(
        Path(spec),
        model if isinstance(model, str) else Path(model),
        None if output is None else Path(output),
        backend,
        [*params],
        None if data is None else Path(data),
        None if save_weights is None else Path(save_weights),
        force,
        lambda styles: check(spec, output, styles=styles).ok,
    )
