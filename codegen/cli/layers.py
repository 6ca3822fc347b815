"""`keras-codegen layers`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import click

from codegen.api.catalog import layers
from codegen.catalog import lookup
from codegen.catalog.signature import Argument, Signature
from codegen.cli.options import format_option
from codegen.cli.printing import print_json


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [name for name in lookup.names("layer") if name.startswith(start)]


@click.command("layers")
@click.argument("name", required=False, shell_complete=_complete)
@format_option("text", "json")
def command(name: str | None, format: str) -> None:
    """List the layers, or one layer's arguments and defaults.

    NAME may also be an application, an optimizer, a loss or another Keras object.

    \b
    Examples:
      keras-codegen layers
      keras-codegen layers Conv2D
      keras-codegen layers AdamW --format json
    """
    found = layers(name)
    if format == "json" and name is None:
        print_json({"keras": lookup.keras_version(), "layers": [*map(_as_json, found)]})
    elif format == "json":
        print_json(_as_json(found[0]))
    elif name is None:
        click.echo("\n".join(_table([_listed(each) for each in found])))
    else:
        click.echo("\n".join(_described(found[0])))


def _as_json(signature: Signature) -> dict[str, Any]:
    return signature._asdict() | {
        "path": f"keras.{signature.path}",
        "arguments": {k: each._asdict() for k, each in signature.arguments.items()},
        "call": {k: each._asdict() for k, each in signature.call.items()},
    }


def _listed(signature: Signature) -> tuple[str, ...]:
    required = [name for name, each in signature.arguments.items() if each.required]
    return signature.name, ", ".join(required), "; ".join(_remarks(signature))


def _remarks(signature: Signature) -> Iterator[str]:
    if signature.aliases:
        yield f"also {', '.join(signature.aliases)}"
    if signature.backends:
        yield f"{' and '.join(signature.backends)} only"


def _described(signature: Signature) -> Iterator[str]:
    remarks = "; ".join(_remarks(signature))
    title = click.style(f"keras.{signature.path}", bold=True)
    yield f"{title} ({remarks})" if remarks else title
    if signature.refusal:
        yield f"\nA spec cannot use it: {signature.refusal}."
    for heading, arguments in (
        ("Arguments", signature.arguments),
        ("Called with (the keys of `from`)", signature.call),
    ):
        if arguments:
            yield f"\n{heading}:"
            rows = [(name, _default(a), _takes(a)) for name, a in arguments.items()]
            yield from (f"  {line}" for line in _table(rows))


def _default(argument: Argument) -> str:
    """Return the default as a spec writes it."""
    if argument.required:
        return "(required)"
    default = argument.default
    return default if isinstance(default, str) and default else json.dumps(default)


def _takes(argument: Argument) -> str:
    types = [
        kind for kind in argument.types if kind != "string" or not argument.choices
    ]
    takes = argument.family or " | ".join([*argument.choices, *types])
    if argument.maximum is not None:
        return f"{takes}, from {argument.minimum} to {argument.maximum}"
    return (
        takes if argument.minimum is None else f"{takes}, at least {argument.minimum}"
    )


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
