"""Reports the layers or weights that have no partner in the other model."""

from codegen.findings import Finding, FindingsError
from codegen.wording import first_few

_MOST_LISTED = 5


def refuse_unpaired(saved: list[str], spare: list[str]) -> None:
    """`saved` are layers of the original, and `spare` of the spec."""
    if saved or spare:
        message = "some layers with weights have no certain partner in the other model"
        help = "give each such step the `name` that its layer has in the original; write a custom layer as one block of that name"
        raise unpaired_error(message, help, saved, spare)


def unpaired_error(
    message: str, help: str, saved: list[str], spare: list[str]
) -> FindingsError:
    sides = {"the original": saved, "the spec": spare}
    notes = (f"in {side}: {listed(names)}" for side, names in sides.items() if names)
    return FindingsError(Finding(message, help=help, notes=tuple(notes)))


def listed(names: list[str]) -> str:
    return first_few([f"`{name}`" for name in names], _MOST_LISTED)
