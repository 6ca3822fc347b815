"""Reads a TensorFlow.js layers model: `model.json` and the shards beside it."""

import json
import math
from pathlib import Path
from typing import Any

from codegen.importer.readers.source import Source, StoredWeight, as_source, refusal


def read_config(path: Path, topology: dict[str, Any]) -> Source:
    about = {key: topology[key] for key in topology.keys() - {"model_config"}}
    return as_source(path, "tfjs", topology.get("model_config", topology), about)


def read_weights(path: Path) -> list[StoredWeight] | None:
    """Return None unless the shards that the file lists are beside it."""
    try:
        return _read_shards(path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"`{error.args[0]}` is missing" if type(error) is KeyError else error
        raise refusal(path, f"its list of weights is damaged: {reason}") from None


def _read_shards(path: Path) -> list[StoredWeight] | None:
    import numpy as np

    weights = []
    for group in json.loads(path.read_bytes()).get("weightsManifest") or ():
        shards = [path.with_name(Path(name).name) for name in group["paths"]]
        if not all(shard.is_file() for shard in shards):
            return None
        content, offset = b"".join(shard.read_bytes() for shard in shards), 0
        for entry in group["weights"]:
            packing = entry.get("quantization") or {}
            dtype = np.dtype(packing.get("dtype", entry["dtype"])).newbyteorder("<")
            count = math.prod(entry["shape"])
            if offset + count * dtype.itemsize > len(content):
                raise refusal(shards[-1], "the file is damaged or cut short")
            value = np.frombuffer(content, dtype, count, offset).astype(entry["dtype"])
            offset += count * dtype.itemsize
            if "scale" in packing:
                value = value * packing["scale"] + packing["min"]
            weights.append(StoredWeight(entry["name"], value.reshape(entry["shape"])))
    return weights or None
