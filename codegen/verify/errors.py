"""Shortens and classifies the exceptions that a model raises."""

import os
import re
import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Keras puts these before and after the real message.
_WRAPPER = re.compile(r"(?:Exception|Error) encountered(?::| when calling \S+)")
_APPENDIX = re.compile(r"Arguments received by|Full object config:")
_TENSORFLOW_TAGS = re.compile(r"\{\{function_node \S+\}\}|\[Op:\w+\] name:")
_LONGEST = 400
_LIBRARIES = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}{os.sep}")
# How Keras and its backends say that they cannot run a layer.
_UNSUPPORTED = re.compile(
    r"^UnimplementedError|only supports? .*(NHWC|equal length strides)|has no string tensors|requires TensorFlow"
    r"|(not|only) (yet )?(implemented|supported|available) (with|on|in|for|by) (the )?"
    r"\W?(\w+\W? backend|CPU|TensorFlow|JAX|Torch)",
    re.IGNORECASE,
)


def is_users_file(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and f"-packages{os.sep}" not in file


def describe(error: BaseException) -> list[str]:
    """Return one line that says what happened, and one for where, if in user's code."""
    text = _WRAPPER.split(_COLOUR.sub("", str(error)))[-1]
    text = " ".join(_TENSORFLOW_TAGS.sub("", _APPENDIX.split(text)[0]).split())
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
    summary = f"{type(error).__name__}: {text}" if text else type(error).__name__
    places = [
        f"at {frame.filename}:{frame.lineno}: {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.line and is_users_file(frame.filename)
    ]
    return [summary, *places[-1:]]


def is_unsupported(error: Exception) -> bool:
    """Whether the error says that the backend lacks something."""
    return bool(_UNSUPPORTED.search(f"{type(error).__name__}: {error}"))


def is_code_fault(error: Exception) -> bool:
    """Whether the error is a mistake in code, which no other inputs would avoid."""
    return isinstance(error, NameError | AttributeError | ImportError)


def layer_that_raised(error: Exception, layers: Mapping[str, Any]) -> str | None:
    """Return the name of the innermost of `layers` in the error's traceback."""
    names = {id(layer): name for name, layer in layers.items()}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    found = [names.get(id(frame.f_locals.get("self"))) for frame in frames]
    return next(filter(None, reversed(found)), None)


def is_raised_by_library(error: Exception) -> bool:
    """Whether it arose inside Keras or a backend, and not on a line of the user's."""
    return not is_users_file(traceback.extract_tb(error.__traceback__)[-1].filename)
