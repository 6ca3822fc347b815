"""What every reader returns, and the checks that they share."""

import json
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from codegen import limits
from codegen.findings import Finding, FindingsError, Place
from codegen.importer.readers.json_values import decoded

SAVE_WHOLE_HELP = (
    "save the whole model with `model.save('model.keras')`, or `model.to_json()`"
)
FORMS_HELP = (
    "`import` reads .keras, .h5, `to_json()`, `to_yaml()` and TensorFlow.js files, "
    "and SavedModel folders of Keras 2"
)
_KERAS_1_KEYS = {"border_mode", "init", "input_dtype"}

Form = Literal["h5", "json", "keras", "live", "saved_model", "tfjs", "yaml"]


class Source(NamedTuple):
    """A model's config, and what its file says about it."""

    path: Path
    form: Form
    # The entry that has the model's `class_name` and `config`.
    entry: dict[str, Any]
    # The same as the file encodes it, which is what Keras reads.
    encoded: dict[str, Any]
    # The Keras that wrote it. If the file does not say, the oldest that could have.
    version: tuple[int, int]
    backend: str | None
    # What `compile` was given.
    training: dict[str, Any]
    # The version in full, as in "3.16.0"; empty if the file does not say.
    release: str = ""
    # What the model has and its config does not, as warnings.
    left_out: tuple[str, ...] = ()


class StoredWeight(NamedTuple):
    # Its path in the file, from the layer that holds it.
    name: str
    # A NumPy array.
    value: Any
    # The name of the innermost layer that holds it, where the path does not have it.
    layer_name: str = ""
    # Whether it was read from a layer in memory, and not from a file.
    is_live: bool = False


def refusal(path: Path, message: str, help: str | None = None) -> FindingsError:
    return FindingsError(Finding(message, Place(path), help))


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
        str(about.get("keras_version") or ""),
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
    return refusal(
        path, "this is not a Keras model: it has no `class_name`", FORMS_HELP
    )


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


def check_size(path: Path, size: int) -> None:
    if size > limits.MAX_CONFIG_BYTES:
        limit = f"{limits.MAX_CONFIG_BYTES // 2**20} MB"
        raise refusal(path, f"its config is over the limit of {limit}", FORMS_HELP)


def parse_json(path: Path, content: bytes | str, *, inside: bool = True) -> Any:
    check_size(path, len(content))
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


def read_config_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.MAX_CONFIG_BYTES + 1)
