"""`keras-codegen import`."""

import sys
from pathlib import Path
from typing import Any

import click

from codegen import api
from codegen.cli import options
from codegen.cli.printing import findings_as_json, print_findings, print_json
from codegen.findings import FindingsError, Place, harmless
from codegen.project.paths import shown
from codegen.spec.text.reader import read_value
from codegen.wording import counted


def _read_custom(
    ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    custom = {}
    for pair in pairs:
        name, _, path = pair.rpartition("=")
        if (
            not name
            or "." not in path
            or not all(map(str.isidentifier, path.split(".")))
        ):
            raise click.BadParameter(f"expected Name=my_package.Name, got {pair!r}")
        custom[name] = path
    return custom


def _read_inputs(
    ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    inputs = {}
    for pair in pairs:
        label, _, text = pair.partition("=")
        if not label.isidentifier() or not text:
            raise click.BadParameter(
                f"expected a pair such as image=[28, 28, 1], got {pair!r}"
            )
        try:
            inputs[label] = read_value(text, Place(Path("--input"))).plain()
        except FindingsError as error:
            raise click.BadParameter(f"{pair!r}: {error.findings[0].message}") from None
    return inputs


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="SPEC",
    help="The spec to write. Default: standard output.",
)
@click.option(
    "--custom",
    multiple=True,
    metavar="NAME=PATH",
    callback=_read_custom,
    help="Your class for a custom layer, by its class or its name. May be repeated.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="LABEL=VALUE",
    callback=_read_inputs,
    help="Declare an input, written as under `inputs` in a spec. May be repeated.",
)
@click.option(
    "--module",
    "modules",
    multiple=True,
    metavar="NAME",
    help="A module that defines the custom classes of the file. May be repeated.",
)
@click.option("--flat", is_flag=True, help="Fold nothing into blocks and loops.")
@click.option("--force", is_flag=True, help="Overwrite SPEC if it exists.")
@options.format_option("text", "json", "github")
def command(
    model: str,
    output: Path | None,
    custom: dict[str, str],
    inputs: dict[str, Any],
    modules: tuple[str, ...],
    flat: bool,
    force: bool,
    format: str,
) -> None:
    """Make a spec of an existing Keras model.

    MODEL is a .keras, .h5, JSON, YAML or TensorFlow.js file of Keras 1, 2 or 3, or
    a SavedModel folder of Keras 2, which is read as data. Or it names code that builds
    a model, whose subclasses and custom layers are traced.

    \b
    Examples:
      keras-codegen import old.h5 -o specs/net.yaml
      keras-codegen import keras.applications.ResNet50 -o specs/resnet50.yaml
      keras-codegen import my_module:MyModel --input 'image=[28, 28, 1]'
      keras-codegen import net.keras --module my_layers
    """
    imported = api.import_model(
        model,
        output,
        custom=custom,
        inputs=inputs,
        modules=modules,
        flat=flat,
        force=force,
    )
    if format == "json":
        print_json(
            {
                "ok": imported.ok,
                "path": shown(output) if output else None,
                "spec": imported.text,
                "layers": imported.layers,
                "findings": findings_as_json(imported.findings),
            }
        )
        sys.exit(0 if imported.ok else 1)
    if output is None:
        click.echo(imported.text.encode(errors="backslashreplace"), nl=False)
    print_findings(imported.findings, format)
    if output:
        lines = counted(imported.text.count("\n"), "line")
        layers = counted(imported.layers, "layer")
        click.echo(f"Wrote {harmless(shown(output))}: {layers} in {lines}.")
    if not imported.ok:
        todos = counted(sum(f.severity == "error" for f in imported.findings), "TODO")
        click.echo(
            f"`generate` refuses the spec until you fill in its {todos}.", err=True
        )
        sys.exit(1)
