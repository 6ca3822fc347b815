"""Reads from the running bytecode where a step was made, and what its result is called.

Bytecode is there even where the source is not, as in an interactive session.
"""

import bisect
import dis
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FrameType

from codegen.findings import shortened
from codegen.importer.tracing.trace import Position, UntraceableError

_LIBRARIES = {
    "jax": "JAX",
    "numpy": "NumPy",
    "tensorflow": "TensorFlow",
    "torch": "PyTorch",
}
CUSTOM_GRADIENT = "has a gradient of its own, which a spec cannot say"
_FRAMEWORKS = {*_LIBRARIES, "contextlib", "keras", "ml_dtypes", "optree"}


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__ or (
        frame.f_code.co_filename.startswith(str(Path(__file__).parent))
    )


def is_users(frame: FrameType) -> bool:
    return not _is_ours(frame) and _package(frame) not in _FRAMEWORKS


def is_custom_gradient(frame: FrameType) -> bool:
    where = (
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}".lower().replace(
            "_", ""
        )
    )
    return not is_users(frame) and (
        "customgradient" in where or "customderivatives" in where
    )


def callers(outermost: FrameType | None) -> Iterator[FrameType]:
    """Yield the running frames below `outermost` that are not the tracer's, inner first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame is not outermost:
        if not _is_ours(frame):
            yield frame
        frame = frame.f_back


def origin_of(frames: list[FrameType]) -> tuple[Position, ...]:
    own = filter(is_users, reversed(frames))
    return tuple(Position(f.f_code, f.f_lasti, f.f_lineno) for f in own)


def encloses(position: Position, file: str, start: tuple[int, int]) -> bool:
    """Whether the expression that was running holds a line and column of a file."""
    if not position.code or position.code.co_filename != file:
        return False
    first, last, left, right = _spans(position.code)[position.offset // 2]
    return (first, left) <= start < (last, right)


@cache
def _spans(code: CodeType) -> list[list[int]]:
    return [[number or 0 for number in span] for span in code.co_positions()]


@cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]


def _following(frame: FrameType) -> list[dis.Instruction]:
    instructions = _instructions(frame.f_code)
    start = bisect.bisect_right(instructions, frame.f_lasti, key=lambda x: x.offset)
    return instructions[start : start + 60]


def assigned_names(frames: list[FrameType], count: int) -> list[str | None]:
    """Return the variables that the results of the running call are about to go to."""
    for frame in frames:
        if str(frame.f_globals.get("__name__")).startswith(
            ("keras.src.models", "keras.src.ops")
        ):
            break
        first, *rest = following = _following(frame)
        if first.opname == "UNPACK_SEQUENCE" and first.argval == count:
            return [_stored(rest, above) for above in range(count)]
        if first.opname != "RETURN_VALUE":
            return [_stored(following, 0)] if count == 1 else [None] * count
    return [None] * count


def _stored(instructions: list[dis.Instruction], above: int) -> str | None:
    """Follow a value on the stack, under `above` others, to the variable that takes it."""
    for each in instructions:
        if each.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            # Python 3.13 joins two instructions into one.
            targets = each.argval if isinstance(each.argval, tuple) else [each.argval]
            if above < each.opname.count("STORE"):
                return None if targets[above] == "_" else str(targets[above])
        elif each.opname == "SWAP":
            above = {0: each.argval - 1, each.argval - 1: 0}.get(above, above)
            continue
        elif each.opname == "JUMP_FORWARD":  # The first arm of `a if c else b`.
            return _stored([x for x in instructions if x.offset >= each.argval], above)
        elif (
            "JUMP" in each.opname
            or above + dis.stack_effect(each.opcode, each.arg) <= 0
        ):
            return None
        above += dis.stack_effect(each.opcode, each.arg)
    return None


def is_compared_by_user() -> bool:
    """Whether the user's code is about to compare the attribute that it is reading."""
    frame = sys._getframe(2)  # Above this function and the property.
    following = _following(frame)[:3] if is_users(frame) else []
    return any(x.opname in ("COMPARE_OP", "CONTAINS_OP") for x in following)


def is_assertion(frame: FrameType, outcome: bool) -> bool:
    """Whether the running test leads straight to a `raise` if it has the other outcome."""
    instructions = _instructions(frame.f_code)
    running = [x for x in instructions if x.offset >= frame.f_lasti][:3]
    jump = next((x for x in running if x.opname.startswith("POP_JUMP")), None)
    if jump is None:
        return False
    has_jumped = jump.opname.endswith("TRUE") == outcome
    other = jump.offset + 1 if has_jumped else jump.argval
    ends = ("JUMP", "RETURN", "RAISE", "FOR_ITER")
    path = (x.opname for x in instructions if x.offset >= other)
    return next(x for x in path if any(end in x for end in ends)) == "RAISE_VARARGS"


@cache
def loops_around(code: CodeType | None, offset: int) -> tuple[int, ...]:
    """Return where each `for` loop that holds an instruction starts, outermost first."""
    loops = (x for x in (_instructions(code) if code else ()) if x.opname == "FOR_ITER")
    return tuple(x.offset for x in loops if x.offset < offset < x.argval)


def reads_before_writing(code: CodeType | None, attribute: str) -> bool:
    """Whether a function takes an attribute's value from its last call."""
    uses = (
        x.opname
        for x in (_instructions(code) if code else ())
        if x.argval == attribute and "ATTR" in x.opname
    )
    return next(uses, "") == "LOAD_ATTR"


def place(code: CodeType, line: int) -> str:
    """Return `file.py:12`, with the text of that line."""
    path = Path(code.co_filename)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    elif "site-packages" in path.parts:
        path = Path(*path.parts[path.parts.index("site-packages") + 1 :])
    text = linecache.getline(code.co_filename, line).strip()
    return f"{path.as_posix()}:{line}" + (f", `{shortened(text)}`" if text else "")


def cause_of(error: Exception, fallback: CodeType | None) -> str:
    """Say why tracing stopped, at the innermost line of the user's code."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [number for number, (frame, _) in enumerate(frames) if is_users(frame)]
    below = [_package(frame) for frame, _ in frames[own[-1] + 1 :]] if own else []
    if any(is_custom_gradient(frame) for frame, _ in frames):
        reason = CUSTOM_GRADIENT
    elif below and below[0] in _LIBRARIES:
        reason = f"calls {_LIBRARIES[below[0]]} directly, and not through `keras.ops`"
    elif isinstance(error, UntraceableError):
        reason = str(error)
    else:
        first_line = shortened(
            re.sub(r"<\S+Tensor object at \w+>", "<tensor>", str(error))
            .strip()
            .partition("\n")[0]
        )
        reason = f"cannot be followed ({type(error).__name__}: {first_line})"
    if own:
        frame, line = frames[own[-1]]
        return f"it {reason}, at {place(frame.f_code, line)}"
    return f"it {reason}{defined_at(fallback)}"


def defined_at(code: CodeType | None) -> str:
    return f", at {place(code, code.co_firstlineno)}" if code else ""
