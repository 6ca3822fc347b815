"""Making a spec of an existing model, and proving that it is that model."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from codegen.api.arguments import as_names
from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.importer.document import Document, make_document
from codegen.importer.readers.live_model import (
    is_live,
    live_source,
    model_of,
    own_module,
    source_of,
)
from codegen.program.override_sources import Overrides, as_overrides
from codegen.project.atomic_files import write_file
from codegen.project.paths import AnyPath
from codegen.spec.text.yaml_writer import dump_spec

if TYPE_CHECKING:
    from codegen.verify.results import Report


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
    inputs: Mapping[str, Any] | None = None,
    modules: Iterable[str] = (),
    flat: bool = False,
    force: bool = False,
) -> Imported:
    """Make a spec of `model`, and write it to `output` if that is given.

    `model` is a file, "keras.applications.ResNet50", "my_module:build_model" or a Keras
    model. `custom` maps the names of its own classes to dotted paths, to keep them.
    `inputs` declares inputs by label, as a spec does. `modules` define the custom classes
    of a file. Raises `FindingsError` if it cannot be read, or if `output` exists and `force` is not set.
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
    if isinstance(model, os.PathLike):
        model = Path(model)
    document = _document(model, custom or {}, inputs or {}, as_names(modules), flat)
    if path and path.suffix.lower() == ".json":
        import json

        text = json.dumps(document.data, indent=2, ensure_ascii=False) + "\n"
    else:
        text = dump_spec(document.data)
    if path:
        write_file(path, text.encode(errors="backslashreplace"))
    todos = _todo_findings(document.todos, text, path)
    return Imported(text, document.size, (*document.warnings, *todos))


def _document(
    model: Any,
    custom: Mapping[str, str],
    inputs: Mapping[str, Any],
    modules: list[str],
    flat: bool,
) -> Document:
    is_named = isinstance(model, str | Path)
    is_file = is_named and not is_live(model)
    if is_file and not modules:
        if inputs:
            help = "import the file without it, and change the `inputs` of the spec"
            raise FindingsError(
                Finding("--input is for a model that is traced", help=help)
            )
        return make_document(source_of(model)[0], custom, flat=flat)
    if is_file:
        own = [own_module(name) for name in modules]
    else:
        live = model_of(model) if is_named else model
    # These import Keras, which is known to be there by now.
    from codegen.api.loading import load
    from codegen.importer.tracing import model_files
    from codegen.importer.tracing.importer import Request, trace_document
    from codegen.importer.tracing.layer_kinds import needs_tracing

    name = str(model) if is_named else model.name
    request = Request(name, inputs, custom, flat, partial(load, styles=["subclass"]))
    with redirect_stdout(sys.stderr):  # The spec may be going to standard output.
        if is_file:
            return model_files.trace_file(source_of(model)[0], own, request)
        if inputs or needs_tracing(live, custom):
            return trace_document(live, request)
        return make_document(live_source(live, name), custom, flat=flat)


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
    params: Overrides = (),
    data: AnyPath | None = None,
    save_weights: AnyPath | None = None,
    force: bool = False,
    modules: Iterable[str] = (),
) -> "Report":
    """Give the code generated from `spec` the weights of `model`, and compare outputs.

    `params` are written as for `--set`. `data` names an .npz file of inputs, and maybe
    of the outputs that `model` gave. `save_weights` names a .weights.h5 file for the
    generated code, which is written unless a difference is found; `force` overwrites it.
    `modules` define the custom classes of a file.
    """
    from codegen.api.generation import check
    from codegen.verify.against.launch import run_against

    return run_against(
        Path(spec),
        model if isinstance(model, str) else Path(model),
        None if output is None else Path(output),
        backend,
        as_overrides(params),
        None if data is None else Path(data),
        None if save_weights is None else Path(save_weights),
        force,
        lambda styles: check(spec, output, styles=styles).ok,
        modules=as_names(modules),
    )
