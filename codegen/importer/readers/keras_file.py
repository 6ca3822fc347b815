"""Reads a .keras file, zipped or as a folder: its config, vocabularies and weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from codegen.importer.readers import hdf5
from codegen.importer.readers.source import (
    FORMS_HELP,
    Source,
    StoredWeight,
    as_source,
    check_size,
    parse_json,
    read_config_bytes,
    refusal,
)
from codegen.importer.readers.vocabularies import fill_from_files

_WEIGHTS_MEMBER = "model.weights.h5"
# Keras 2.13 and older stored a model's layers under this name, not under `layers`.
_OLD_LAYERS_GROUP = "_layer_checkpoint_dependencies"


class KerasWeights(NamedTuple):
    # Their names are paths such as `layers/dense_1/vars/0`.
    weights: list[StoredWeight]
    # Keras 2.13 counts a layer with weights twice: `dense`, `dense_2`, `dense_4`.
    counts_twice: bool


def _is_part(name: str) -> bool:
    """Whether a member of a .keras archive is needed for the spec."""
    is_vocabulary = name.startswith("assets/") and name.endswith("/vocabulary.txt")
    return is_vocabulary or name in ("config.json", "metadata.json")


def _from_parts(path: Path, parts: dict[str, bytes]) -> Source:
    if "config.json" not in parts:
        message = "this archive is not a Keras model: it has no config.json"
        raise refusal(path, message, FORMS_HELP)
    about = parse_json(path, parts.get("metadata.json", b"{}"))
    about = about if isinstance(about, dict) else {}
    source = as_source(path, "keras", parse_json(path, parts["config.json"]), about)
    fill_from_files(source.entry, parts, partial(_read_weight, path))
    return source


def _read_weight(path: Path, name: str) -> list[float]:
    """Return the values of one weight; none if the file lacks it, or h5py is missing."""
    stored = read_weights(path) if find_spec("h5py") else None
    found = (x for x in (stored.weights if stored else ()) if x.name == name)
    return next((x.value.ravel().tolist() for x in found), [])


def read_folder(path: Path) -> Source:
    files = [*path.glob("*.json"), *path.glob("assets/**/*.txt")]
    named = {file.relative_to(path).as_posix(): file for file in files}
    return _from_parts(
        path, {n: read_config_bytes(f) for n, f in named.items() if _is_part(n)}
    )


def read_archive(path: Path) -> Source:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if _is_part(one.filename)]
            # No member is unpacked past the size that it states.
            check_size(path, sum(member.file_size for member in members))
            parts = {}
            for member in members:
                with archive.open(member) as file:
                    parts[member.filename] = file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise refusal(path, f"the archive is damaged or cut short ({error})") from None
    return _from_parts(path, parts)


def read_weights(path: Path) -> KerasWeights | None:
    """Return None if the file has no weights."""
    with open_weights(path) as file:
        if file is None:
            return None
        weights, counts_twice = [], False
        for name, dataset in hdf5.datasets(file).items():
            counts_twice |= _OLD_LAYERS_GROUP in name
            # Keras 2 wrote backslashes on Windows.
            name = name.replace("\\", "/").replace(_OLD_LAYERS_GROUP, "layers")
            if name.startswith("layers/"):
                name = "/".join(part.lstrip("_") for part in name.split("/"))
                layer_name = hdf5.as_text(dataset.parent.attrs.get("name", ""))
                weights.append(StoredWeight(name, dataset[()], layer_name))
    return KerasWeights(weights, counts_twice)


@contextmanager
def open_weights(path: Path) -> Iterator[Any]:
    """Yield the HDF5 file inside, or None if there is none."""
    import zipfile

    if path.is_dir():
        if not (path / _WEIGHTS_MEMBER).is_file():
            yield None
            return
        with hdf5.open_checked(path / _WEIGHTS_MEMBER) as file:
            yield file
        return
    try:
        with zipfile.ZipFile(path) as archive:
            hdf5.check_unpacked(path, sum(one.file_size for one in archive.infolist()))
            if _WEIGHTS_MEMBER not in archive.namelist():
                yield None
                return
            with (
                archive.open(_WEIGHTS_MEMBER) as member,
                hdf5.open_checked(path, member) as file,
            ):
                yield file
    except zipfile.BadZipFile as error:
        raise refusal(path, f"its weights are damaged ({error})") from error
