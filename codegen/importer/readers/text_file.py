"""Reads what `to_json()` and `to_yaml()` wrote."""

import json
from pathlib import Path

from codegen.importer.readers import tfjs_file
from codegen.importer.readers.source import (
    FORMS_HELP,
    SAVE_WHOLE_HELP,
    Source,
    as_source,
    check_size,
    parse_json,
    read_config_bytes,
    refusal,
)


def read_config(path: Path) -> Source:
    content = read_config_bytes(path)
    if not content.strip():
        raise refusal(path, "the file is empty")
    if content.startswith(b"version https://git-lfs"):
        message = "this is a Git LFS pointer, not the model"
        raise refusal(path, message, "fetch the model with `git lfs pull`")
    if content.startswith(b"\x80"):
        raise refusal(path, "this is a pickle, which is never loaded", SAVE_WHOLE_HELP)
    start = content[:256].decode(json.detect_encoding(content), "replace").lstrip()
    if not start.startswith(("{", "[", '"')) or path.suffix.lower() in (
        ".yaml",
        ".yml",
    ):
        from codegen.importer.readers.keras_yaml import load_yaml

        check_size(path, len(content))
        try:
            return as_source(path, "yaml", load_yaml(content), {})
        except ValueError as error:
            raise refusal(path, str(error), FORMS_HELP) from None
    data = parse_json(path, content, inside=False)
    if isinstance(data, str):  # `json.dump(model.to_json(), file)` encodes twice.
        data = parse_json(path, data)
    if isinstance(data, dict) and isinstance(data.get("modelTopology"), dict):
        return tfjs_file.read_config(path, data["modelTopology"])
    return as_source(path, "json", data, {})
