"""Reads a model file as data: no Keras, no bytecode, no module that it names."""

import json
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.importer.readers.json_values import decoded
from codegen.importer.readers.vocabularies import fill_from_files

MAX_CONFIG_BYTES = 64 * 2**20

_HDF5 = b"\x89HDF\r\n\x1a\n"
_SAVE_WHOLE = (
    "save the whole model with `model.save('model.keras')`, or `model.to_json()`"
)
_FORMS = "`import` reads .keras, .h5, `to_json()`, `to_yaml()` and TensorFlow.js files"
_KERAS_1_KEYS = {"border_mode", "init", "input_dtype"}

Form = Literal["h5", "json", "keras", "live", "tfjs", "yaml"]


class Source(NamedTuple):
    """A model's config, and what its file says about it."""

    path: Path
    form: Form
    # The entry that has the model's `class_name` and `config`.
    entry: dict[str, Any]
    # The same as the file encodes it, which is what Keras reads.
    encoded: dict[str, Any]
    # Of the Keras that wrote it; the oldest that could have, if the file does not say.
    version: tuple[int, int]
    backend: str | None
    # What `compile` was given.
    training: dict[str, Any]


class WeightsOnlyError(FindingsError):
    """The file has weights, and no model."""


def refusal(path: Path, message: str, help: str | None = None) -> FindingsError:
    return FindingsError(Finding(message, Place(path), help))


def read_source(path: Path) -> Source:
    """Read a file in any of the forms, which its content tells apart."""
    if (path / "config.json").is_file():
        return _read_unpacked(path)
    if (path / "saved_model.pb").exists() or path.suffix == ".pb":
        message = "this is a TensorFlow SavedModel or graph, not a Keras model file"
        raise refusal(path, message, f"load it with its own Keras; {_SAVE_WHOLE}")
    if not path.is_file():
        raise refusal(path, "this is not a file", _FORMS)
    with path.open("rb") as file:
        start = file.read(len(_HDF5))
    if start == _HDF5:
        return _read_h5(path)
    if start.startswith(b"PK"):
        return _read_archive(path)
    if start[4:] == b"TFL3":
        raise refusal(path, "this is a LiteRT model, which has no Keras layers", _FORMS)
    return _read_text(path)


def as_source(path: Path, form: Form, data: Any, about: dict[str, Any]) -> Source:
    """Check that `data` is a model's config. `about` is what the file says beside it."""
    try:
        encoded, data, about = data, decoded(data), decoded(about)
    except ValueError as error:
        raise refusal(path, str(error)) from None
    if not (isinstance(data, dict) and "class_name" in data and "config" in data):
        raise _no_model(path, data)
    about = data | about
    training = about.get("training_config") or about.get("compile_config")
    return Source(
        path,
        form,
        data,
        encoded,
        _version(str(about.get("keras_version")), data),
        about.get("backend"),
        training if isinstance(training, dict) else {},
    )


def _no_model(path: Path, data: Any) -> FindingsError:
    keys = data if isinstance(data, dict) else {}
    if "node" in keys:
        message = "this is a TensorFlow.js graph model, which has no Keras layers"
        return refusal(path, message, "import the Keras model that it was made from")
    if "layers" in keys and "inputs" in keys:
        return refusal(path, "this is a spec already", "give it to `generate`")
    if keys.get("name") in ("Sequential", "Graph") and {"layers", "nodes"} & set(keys):
        return refusal(path, "this is from Keras 0.x; Keras 1 is the oldest supported")
    return refusal(path, "this is not a Keras model: it has no `class_name`", _FORMS)


def _version(stated: str, entry: dict[str, Any]) -> tuple[int, int]:
    if numbers := re.match(r"([123])\.(\d{1,3})", stated):
        return int(numbers[1]), int(numbers[2])
    if stated.startswith("tfjs"):
        return 2, 4
    keys = _keys(entry)
    if "batch_shape" in keys or ("module" in entry and "batch_input_shape" not in keys):
        return (3, 15) if "input_axes" in keys else (3, 0)
    return (1, 0) if keys & _KERAS_1_KEYS else (2, 0)


def _keys(data: Any) -> set[str]:
    keys: set[str] = set()
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            keys.update(value)
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return keys


def _check_size(path: Path, size: int) -> None:
    if size > MAX_CONFIG_BYTES:
        limit = f"{MAX_CONFIG_BYTES // 2**20} MB"
        raise refusal(path, f"its config is over the limit of {limit}", _FORMS)


def _json(path: Path, content: bytes | str, *, inside: bool = True) -> Any:
    _check_size(path, len(content))
    try:
        return json.loads(content)
    except RecursionError:
        raise refusal(path, "its config is nested too deeply") from None
    except ValueError as error:
        place = Place(path)
        if isinstance(error, json.JSONDecodeError) and not inside:
            place = Place(path, error.lineno, error.colno)
        reason = getattr(error, "msg", error)
        message = f"the file is damaged or cut short: its JSON is invalid ({reason})"
        raise FindingsError(Finding(message, place)) from None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_CONFIG_BYTES + 1)


def _read_text(path: Path) -> Source:
    content = _start_of(path)
    if not content.strip():
        raise refusal(path, "the file is empty")
    if content.startswith(b"version https://git-lfs"):
        message = "this is a Git LFS pointer, not the model"
        raise refusal(path, message, "fetch the model with `git lfs pull`")
    if content.startswith(b"\x80"):
        raise refusal(path, "this is a pickle, which is never loaded", _SAVE_WHOLE)
    start = content[:256].decode(json.detect_encoding(content), "replace").lstrip()
    if not start.startswith(("{", "[", '"')) or path.suffix.lower() in (
        ".yaml",
        ".yml",
    ):
        from codegen.importer.readers.keras_yaml import load_yaml

        _check_size(path, len(content))
        try:
            return as_source(path, "yaml", load_yaml(content), {})
        except ValueError as error:
            raise refusal(path, str(error), _FORMS) from None
    data = _json(path, content, inside=False)
    if isinstance(data, str):  # `json.dump(model.to_json(), file)` encodes twice.
        data = _json(path, data)
    if isinstance(data, dict) and isinstance(
        topology := data.get("modelTopology"), dict
    ):
        about = {key: topology[key] for key in topology.keys() - {"model_config"}}
        return as_source(path, "tfjs", topology.get("model_config", topology), about)
    return as_source(path, "json", data, {})


def _is_part(name: str) -> bool:
    """Whether a member of a .keras archive is needed for the spec."""
    is_vocabulary = name.startswith("assets/") and name.endswith("/vocabulary.txt")
    return is_vocabulary or name in ("config.json", "metadata.json")


def _from_parts(path: Path, parts: dict[str, bytes]) -> Source:
    if "config.json" not in parts:
        message = "this archive is not a Keras model: it has no config.json"
        raise refusal(path, message, _FORMS)
    about = _json(path, parts.get("metadata.json", b"{}"))
    about = about if isinstance(about, dict) else {}
    source = as_source(path, "keras", _json(path, parts["config.json"]), about)
    fill_from_files(source.entry, parts)
    return source


def _read_unpacked(path: Path) -> Source:
    files = [*path.glob("*.json"), *path.glob("assets/**/*.txt")]
    named = {file.relative_to(path).as_posix(): file for file in files}
    return _from_parts(path, {n: _start_of(f) for n, f in named.items() if _is_part(n)})


def _read_archive(path: Path) -> Source:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if _is_part(one.filename)]
            # No member is unpacked past the size that it states.
            _check_size(path, sum(member.file_size for member in members))
            parts = {}
            for member in members:
                with archive.open(member) as file:
                    parts[member.filename] = file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise refusal(path, f"the archive is damaged or cut short ({error})") from None
    return _from_parts(path, parts)


def _read_h5(path: Path) -> Source:
    try:
        import h5py
    except ImportError:
        help = "install it with `pip install h5py`"
        raise refusal(path, "reading an .h5 file needs h5py", help) from None
    names = ("model_config", "training_config", "keras_version", "backend")
    try:
        with h5py.File(path, "r") as file:
            found = {name: file.attrs[name] for name in names if name in file.attrs}
            groups = {*file.attrs, *file}
    except (OSError, KeyError, RuntimeError) as error:
        raise refusal(path, f"the file is damaged or cut short ({error})") from None
    texts = {name: as_text(value) for name, value in found.items()}
    if "model_config" not in texts:
        if not groups & {"layer_names", "layer_names0", "layers", "vars"}:
            raise refusal(path, "this HDF5 file is not a Keras model", _FORMS)
        message = "this file holds weights only, and no model"
        help = (
            f"import the model's JSON file or the code that builds it, or {_SAVE_WHOLE}"
        )
        raise WeightsOnlyError(Finding(message, Place(path), help))
    config = _json(path, texts.pop("model_config"))
    training = _json(path, texts.pop("training_config", "null"))
    return as_source(path, "h5", config, texts | {"training_config": training})


def as_text(attribute: object) -> str:
    """Return an HDF5 attribute, which h5py gives as bytes or as text."""
    if isinstance(attribute, bytes):
        return attribute.decode(errors="replace")
    return str(attribute)
