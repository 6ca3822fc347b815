"""Writes the catalog's data from the installed Keras.

Run it as `python -m codegen.catalog.update`.
"""

import ast
import inspect
import json
import textwrap
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import keras

from codegen.catalog import knowledge
from codegen.catalog.flags import flags_of
from codegen.catalog.lookup import DATA

Table = dict[str, dict[str, Any]]

# Each family's module under `keras`, and the class that its members extend.
_FAMILIES = {
    "activation": ("activations", None),
    "application": ("applications", None),
    "constraint": ("constraints", keras.constraints.Constraint),
    "initializer": ("initializers", keras.initializers.Initializer),
    "layer": ("layers", keras.layers.Layer),
    "loss": ("losses", keras.losses.Loss),
    "metric": ("metrics", keras.metrics.Metric),
    "op": ("ops", None),
    "optimizer": ("optimizers", keras.optimizers.Optimizer),
    "random": ("random", None),
    "regularizer": ("regularizers", keras.regularizers.Regularizer),
    "schedule": (
        "optimizers.schedules",
        keras.optimizers.schedules.LearningRateSchedule,
    ),
}
_HAVE_NAMESPACES = ("application", "op")
_HAVE_NO_STRINGS = ("application", "layer", "op", "random", "schedule")
_MODEL_CALL: Table = {
    "inputs": {},
    "training": {"default": None},
    "mask": {"default": None},
}


def catalog_files() -> dict[str, str]:
    """Return the text of each data file, by its name."""
    from keras.src.backend.common.dtypes import ALLOWED_DTYPES

    families = {family: _entries(family) for family in _FAMILIES}
    index = {
        "keras": keras.__version__,
        "dtypes": sorted(ALLOWED_DTYPES),
        "names": {
            family: {
                alias: name
                for name, entry in entries.items()
                for alias in (name, *entry.get("aliases", ()))
            }
            for family, entries in families.items()
        },
        "strings": {
            family: _string_names(family)
            for family in _FAMILIES
            if family not in _HAVE_NO_STRINGS
        },
    }
    files = {f"{family}.json": _layout(data) for family, data in families.items()}
    files["index.json"] = json.dumps(index, indent=1)
    return {name: text + "\n" for name, text in files.items()}


def family_module(family: str) -> ModuleType:
    return import_module(f"keras.{_FAMILIES[family][0]}")


def accepted_arguments(member: Any) -> Table:
    """Return what a class or function takes, by name or out of `**kwargs`."""
    if inspect.isclass(member):
        return _constructor_arguments(member)
    popped = _popped(_calls_in(member)) if _takes_any_keyword(member) else {}
    return popped | _arguments(member)


def _entries(family: str) -> Table:
    location, base = _FAMILIES[family]
    spellings: dict[Any, list[str]] = {}
    module = family_module(family)
    for name, member in _members(module, nested=family in _HAVE_NAMESPACES):
        if base is None:
            wanted = inspect.isfunction(member)
        else:
            wanted = inspect.isclass(member) and issubclass(member, base)
        if wanted:
            spellings.setdefault(member, []).append(name)
    entries = {}
    for member, names in spellings.items():
        name, *aliases = sorted(
            names, key=lambda name: (name != member.__name__, "." in name, name)
        )
        entry = {"path": f"{location}.{name}", "aliases": aliases}
        entry |= _describe(family, name, member)
        entries[name] = {key: value for key, value in entry.items() if value}
    return dict(sorted(entries.items()))


def _members(module: ModuleType, *, nested: bool) -> Iterator[tuple[str, Any]]:
    for name, member in vars(module).items():
        if name.startswith("_") or name in ("get", "serialize", "deserialize"):
            continue
        if not inspect.ismodule(member):
            yield name, member
        elif nested:
            for inner, function in _members(member, nested=False):
                yield f"{name}.{inner}", function


def _describe(family: str, name: str, member: Any) -> dict[str, Any]:
    if name in knowledge.REFUSALS:
        return {"refusal": knowledge.REFUSALS[name]}
    is_class = inspect.isclass(member)
    arguments = _constructor_arguments(member) if is_class else _arguments(member)
    flags = flags_of(family, name)
    call: Table = {}
    if family == "layer":
        call = _arguments(member.call)
    elif family == "application":
        if "include_top" not in arguments:
            return {"refusal": knowledge.NOT_A_MODEL}
        call = _MODEL_CALL
    return {
        "backends": ["tensorflow"] if name in knowledge.TENSORFLOW_ONLY else [],
        "takes_any_keyword": not is_class and _takes_any_keyword(member),
        "flags": flags,
        "build": [*_arguments(member.build)] if "misses_sublayers" in flags else [],
        "arguments": {
            argument: row | knowledge.about_argument(family, name, argument, row)
            for argument, row in arguments.items()
        },
        "call": call,
    }


def _takes_any_keyword(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)


def _arguments(function: Callable[..., Any]) -> Table:
    """Return the declared arguments. A required one has no "default"."""
    rows: Table = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "self" or parameter.kind is parameter.VAR_KEYWORD:
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            rows[f"*{name}"] = {"default": ()}
            continue
        rows[name] = {}
        if parameter.default is not parameter.empty:
            rows[name]["default"] = parameter.default
        if parameter.kind is parameter.KEYWORD_ONLY:
            rows[name]["positional"] = False
    return rows


def _constructor_arguments(cls: type) -> Table:
    """Return the declared arguments, then those that `**kwargs` takes further."""
    constructors = [
        vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)
    ]
    rows = _arguments(constructors[0]) if constructors else {}
    closed = set(knowledge.NOT_PASSED_ON)
    for constructor in constructors:
        calls = _calls_in(constructor)
        for name, row in (_popped(calls) | _arguments(constructor)).items():
            if "default" in row and name not in closed and name.isidentifier():
                rows.setdefault(name, row | {"positional": False})
        passed = {
            keyword.arg
            for call in calls
            if ast.unparse(call.func) == "super().__init__"
            for keyword in call.keywords
        }
        if None not in passed:  # `None` stands for `**kwargs`.
            break
        closed |= {name for name in passed if name}
    return rows


def _calls_in(function: Callable[..., Any]) -> list[ast.Call]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _popped(calls: list[ast.Call]) -> Table:
    """Return the arguments that are taken with `kwargs.pop(name, default)`."""
    rows: Table = {}
    for call in calls:
        if ast.unparse(call.func) == "kwargs.pop":
            name, default, *_ = (
                node.value if isinstance(node, ast.Constant) else None
                for node in (*call.args, None)
            )
            if isinstance(name, str):
                rows[name] = {"default": default}
    return rows


def _string_names(family: str) -> list[str]:
    """Return the strings for which Keras' `get` makes an object."""
    module = import_module(f"keras.src.{_FAMILIES[family][0]}")

    def works(name: str) -> bool:
        try:
            module.get(name)
        except TypeError:  # It has a required argument.
            return False
        return module.ALL_OBJECTS_DICT[name].__name__ not in knowledge.REFUSALS

    return sorted(filter(works, module.ALL_OBJECTS_DICT))


def _layout(value: Any, depth: int = 0) -> str:
    """Return JSON with a line for each argument, so that a change is a small diff."""
    if depth == 3 or not isinstance(value, dict):
        return json.dumps(value)
    indent = " " * depth
    lines = (f'{indent} "{k}": {_layout(v, depth + 1)}' for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    for file_name, content in catalog_files().items():
        (DATA / file_name).write_text(content, encoding="utf-8", newline="\n")
