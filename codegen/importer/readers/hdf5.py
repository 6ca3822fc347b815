"""Opens the HDF5 data of .h5 and .keras files, within limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from codegen import limits
from codegen.importer.readers.source import refusal


@contextmanager
def open_checked(path: Path, member: IO[bytes] | None = None) -> Iterator[Any]:
    """Open `path`, or this member of it. Refuses links to other files, and huge data."""
    import h5py

    try:
        with h5py.File(member or path, "r") as file:
            links: dict[str, Any] = {}
            file.visititems_links(links.__setitem__)
            is_linked = not all(isinstance(x, h5py.HardLink) for x in links.values())
            found = [] if is_linked else [*datasets(file).values()]
            if is_linked or any(one.external or one.is_virtual for one in found):
                message = "it links to data elsewhere, which Keras never writes"
                raise refusal(path, message)
            check_unpacked(path, sum(one.nbytes for one in found))
            yield file
    except (OSError, KeyError) as error:
        raise refusal(path, f"its weights are damaged ({error})") from error


def check_unpacked(path: Path, size: int) -> None:
    if (
        size
        > path.stat().st_size * limits.MAX_WEIGHT_EXPANSION
        + limits.WEIGHT_ALLOWANCE_BYTES
    ):
        raise refusal(
            path, f"it unpacks to over {limits.MAX_WEIGHT_EXPANSION} times its size"
        )


def datasets(file: Any) -> dict[str, Any]:
    import h5py

    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    return {name: x for name, x in items.items() if isinstance(x, h5py.Dataset)}


def as_text(attribute: object) -> str:
    """Return an HDF5 attribute, which h5py gives as bytes or as text."""
    if isinstance(attribute, bytes):
        return attribute.decode(errors="replace")
    return str(attribute)
