"""Tells a model file's format from its content, and hands it to that reader.

Files are read as data: no Keras, no bytecode, and no module that they name.
"""

from pathlib import Path

from codegen.importer.readers import h5_file, keras_file, saved_model, text_file
from codegen.importer.readers.source import FORMS_HELP, SAVE_WHOLE_HELP, Source, refusal

_HDF5 = b"\x89HDF\r\n\x1a\n"


def read_source(path: Path) -> Source:
    if (path / "config.json").is_file():
        return keras_file.read_folder(path)
    if folder := saved_model.folder_of(path):
        return saved_model.read_config(folder)
    if path.suffix == ".pb":
        message = "this is a TensorFlow graph, which has no Keras layers"
        raise refusal(path, message, f"load it with its own Keras; {SAVE_WHOLE_HELP}")
    if not path.is_file():
        raise refusal(path, "this is not a file", FORMS_HELP)
    with path.open("rb") as file:
        start = file.read(len(_HDF5))
    if start == _HDF5:
        return h5_file.read_config(path)
    if start.startswith(b"PK"):
        return keras_file.read_archive(path)
    if start[4:] == b"TFL3":
        raise refusal(
            path, "this is a LiteRT model, which has no Keras layers", FORMS_HELP
        )
    return text_file.read_config(path)
