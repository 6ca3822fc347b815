"""`keras-codegen schema`."""

import click

from codegen.cli.printing import print_json


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a spec.

    With it an editor completes each layer's arguments and underlines mistakes. Point
    to it from a spec's first line: `# yaml-language-server: $schema=FILE`.

    \b
    Example:
      keras-codegen schema > specs/keras-codegen.schema.json
    """
    from codegen.api.catalog import schema

    print_json(schema())
