"""Lines up the cells of a table."""

from collections.abc import Iterator, Sequence


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """Yield a line for each row. `alignments` has `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=False)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
