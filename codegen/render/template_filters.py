"""The Jinja filters that turn syntax trees and users' text into source."""

import textwrap

from codegen.findings import harmless
from codegen.render.python import syntax as py

_WIDTH = 78  # Black's 88 columns, less an indent and the quotes.


def docstring(text: str) -> str:
    """Return a docstring literal in which any text stays text."""
    lines = [
        wrapped
        for line in text.strip().split("\n")
        for wrapped in _wrapped(line.rstrip()) or [""]
    ]
    escaped = "\n".join(harmless(line.replace("\\", "\\\\")) for line in lines)
    escaped = escaped.replace('"""', '\\"\\"\\"')
    if len(lines) > 1:
        return f'"""{escaped}\n"""'
    return f'"""{escaped} """' if escaped.endswith('"') else f'"""{escaped}"""'


def _wrapped(line: str) -> list[str]:
    indent = " " * (len(line) - len(line.lstrip(" ")))
    return textwrap.wrap(
        line,
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


FILTERS = {"docstring": docstring, "python": py.source}
