"""Reads the real inputs that `--data` names."""

from pathlib import Path
from zipfile import is_zipfile

import numpy as np

from codegen.findings import Finding, FindingsError, Place
from codegen.verify.checks.arrays import Array


def read_data(path: Path) -> dict[str, Array]:
    help = "write it with `numpy.savez(FILE, label=array)`, strings as `dtype=str`"
    if not is_zipfile(path):
        raise FindingsError(Finding("this is not an .npz file", Place(path), help))
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception as error:
        message = f"its arrays cannot be read: {error}"
        raise FindingsError(Finding(message, Place(path), help)) from None
