"""A script that runs a `.tflite` file in LiteRT Micro, and prints what it finds.

It needs a process of its own: the interpreter reports only on standard error, and
aborts on some models. Each line of standard output is a JSON object.
"""

import json
import multiprocessing
import os
import re
import resource
import sys
from bisect import bisect_left
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

_CODES: dict[int, str] = {
    number: name for name, number in vars(schema.BuiltinOperator).items()
}
_ALIGNMENT = 16
# More than any kernel takes for one element, and than any record takes.
_BYTES_PER_ELEMENT, _BYTES_PER_TENSOR = 16, 4096
_LARGEST_ARENA = 2**31 - _ALIGNMENT


def main(content: bytes) -> None:
    model = schema.ModelT.InitFromPackedBuf(content)
    _say(operators=sorted({_code(each) for each in model.operatorCodes}))
    _say(floats=sorted(_float_operators(model)))
    room = sum(
        _BYTES_PER_TENSOR + _BYTES_PER_ELEMENT * prod(map(int, tensor.shape))
        for graph in model.subgraphs
        for tensor in graph.tensors
        if tensor.shape is not None
    )
    sizes = range(0, min(room, _LARGEST_ARENA), _ALIGNMENT)
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=sizes[-1])
    rng = np.random.default_rng(0)
    for index in range(len(model.subgraphs[0].inputs)):
        details = interpreter.get_input_details(index)
        values = rng.integers(-128, 128, details["shape"]) * (
            details["dtype"] == np.int8
        )
        interpreter.set_input(values.astype(details["dtype"]), index)
    interpreter.invoke()
    used = _used_bytes(interpreter)
    first = bisect_left(
        sizes, True, used // _ALIGNMENT, key=lambda n: _starts(content, n)
    )
    _say(arena_bytes=used, min_arena_bytes=sizes[first])


def _used_bytes(interpreter: Any) -> int:
    """Read the total from the report that the interpreter prints, and silence it."""
    with TemporaryFile() as report:
        os.dup2(report.fileno(), sys.stderr.fileno())
        interpreter.print_allocations()
        report.seek(0)
        [total] = re.findall(rb"Arena allocation total (\d+)", report.read())
    return int(total)


def _starts(content: bytes, arena_bytes: int) -> bool:
    """Try in a copy of this process, since some kernels crash when memory runs out."""
    attempt = multiprocessing.get_context("fork").Process(
        target=runtime.Interpreter.from_bytes, args=(content, None, arena_bytes)
    )
    attempt.start()
    attempt.join()
    return attempt.exitcode == 0


def _float_operators(model: Any) -> set[str]:
    found = {
        _code(model.operatorCodes[operator.opcodeIndex])
        for graph in model.subgraphs
        for operator in graph.operators
        for index in operator.outputs
        if graph.tensors[index].type == schema.TensorType.FLOAT32
    }
    return found - {"DEQUANTIZE"}


def _code(code: Any) -> str:
    return _CODES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def _say(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash leaves no core file.
    main(Path(sys.argv[1]).read_bytes())
