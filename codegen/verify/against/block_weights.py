"""Matches the weights of a custom layer with those of the steps that replace it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError
from codegen.importer.labels import is_meant
from codegen.importer.readers.source import StoredWeight
from codegen.verify.subject import is_keras_layer, own_weights

# Which of the stored weights something holds, by position.
_Positions = tuple[int, ...]


class _Part(NamedTuple):
    """One layer of Keras in the spec's model, or the weights that a block declares."""

    label: str
    # What the file may call it.
    names: set[str]
    variables: list[Any]
    is_declared: bool


class Matched(NamedTuple):
    # One for each stored weight, in the file's order.
    variables: list[Any]
    # Whether some weights had only their order to go by.
    is_guess: bool


def match_block(
    saved_name: str,
    stored: Sequence[StoredWeight],
    layers: Mapping[str, Any],
    block: str,
    stated: Collection[str],
) -> Matched | None:
    """Return None if the shapes do not fit.

    `layers` are those of the step called `block`, by flat name. Raises `FindingsError`
    if two of them could swap their weights.
    """
    parts = [
        part
        for name, layer in layers.items()
        for part in _parts(layer, name.removeprefix(f"{block}_"), block, stated)
    ]
    scopes = _scopes(stored)
    options = {
        number: [at for at in scopes if _fits(part, [stored[i] for i in at])]
        for number, part in enumerate(parts)
    }
    if not all(options.values()) or sum(len(p.variables) for p in parts) != len(stored):
        return None
    chosen: dict[int, _Positions] = {}
    while len(chosen) < len(parts):
        taken = {i for at in chosen.values() for i in at}
        free = {
            number: [at for at in some if taken.isdisjoint(at)]
            for number, some in options.items()
            if number not in chosen
        }
        if not all(free.values()):
            return None
        named = {n: [at for at in free[n] if scopes[at] & parts[n].names] for n in free}
        certain = next(_certain(named), None) or next(_certain(free), None)
        if certain is None:
            raise _ambiguous(saved_name, [parts[n].label for n in free], free, scopes)
        chosen[certain[0]] = certain[1]
    variables: dict[int, Any] = {}
    is_guess = False
    for number, at in chosen.items():
        ordered = parts[number].variables
        if parts[number].is_declared:
            ordered, by_order = _declared(saved_name, [stored[i] for i in at], ordered)
            is_guess |= by_order
        variables |= zip(at, ordered, strict=True)
    return Matched([variables[i] for i in range(len(stored))], is_guess)


def _parts(
    layer: Any, name: str, block: str, stated: Collection[str], *aliases: str
) -> Iterator[_Part]:
    names = {
        *aliases,
        *([name] if is_meant(name, type(layer).__name__, stated) else []),
    }
    if is_keras_layer(layer):
        if layer.weights:
            yield _Part(name, names, layer.weights, False)
        return
    if weights := own_weights(layer):
        yield _Part(name, names, weights, True)
    for child in layer._layers:
        attributes = [key for key, value in vars(layer).items() if value is child]
        is_generated = type(layer).__module__.endswith(".custom_layers")
        local = child.name.removeprefix(f"{layer.name}_").removeprefix(f"{block}_")
        yield from _parts(
            child, local, block, stated, *([] if is_generated else attributes)
        )


def _scopes(stored: Sequence[StoredWeight]) -> dict[_Positions, set[str]]:
    """Return each group of weights that one layer in the file may hold, with its names."""
    inside: dict[tuple[str, ...], list[int]] = defaultdict(list)
    own: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, weight in enumerate(stored):
        path = tuple(
            x for x in weight.name.split("/")[:-1] if x not in ("vars", "layers")
        )
        own[path].append(position)
        for length in range(len(path) + 1):
            inside[path[:length]].append(position)
    scopes: dict[_Positions, set[str]] = defaultdict(set)
    for path, positions in (*own.items(), *inside.items()):
        scopes[tuple(positions)] |= {
            "_".join(path[start:]) for start in range(len(path))
        }
    for positions in own.values():
        scopes[tuple(positions)] |= {stored[positions[0]].layer_name} - {""}
    return scopes


def _fits(part: _Part, weights: list[StoredWeight]) -> bool:
    ours = [tuple(variable.shape) for variable in part.variables]
    theirs = [tuple(weight.value.shape) for weight in weights]
    return sorted(ours) == sorted(theirs) if part.is_declared else ours == theirs


def _certain(options: dict[int, list[_Positions]]) -> Iterator[tuple[int, _Positions]]:
    """Yield each part that has one option, which is no other part's only one."""
    single = [some[0] for some in options.values() if len(some) == 1]
    for number, some in options.items():
        if len(some) == 1 == single.count(some[0]):
            yield number, some[0]


def _ambiguous(
    saved_name: str,
    labels: list[str],
    options: dict[int, list[_Positions]],
    scopes: dict[_Positions, set[str]],
) -> FindingsError:
    groups = sorted({at for some in options.values() for at in some})
    names = []
    for at in groups:
        others = {name for other in groups if other != at for name in scopes[other]}
        # A name that the author chose says more than one that Keras numbered.
        own = sorted(
            scopes[at] - others,
            key=lambda x: (bool(re.search(r"_\d+$|^dense$", x)), len(x), x),
        )
        names += own[:1]
    return FindingsError(
        Finding(
            f"`{saved_name}` holds layers with weights of one shape, which cannot be told apart",
            help=f"give these steps the `name` that each has in the file: {', '.join(names)}",
            notes=(f"in the spec: {', '.join(f'`{label}`' for label in labels)}",),
        )
    )


def _declared(
    saved_name: str, stored: list[StoredWeight], variables: list[Any]
) -> tuple[list[Any], bool]:
    """Order a block's own weights as the file's; say if that took a guess."""
    names = [weight.name.rpartition("/")[2].partition(":")[0] for weight in stored]
    # A .keras file only numbers them, and Keras makes up `Variable` or `variable_3`.
    has_names = not any(re.fullmatch(r"\d+|variable(_\d+)?", x.lower()) for x in names)
    left, ordered, is_guess = list(variables), [], False
    for name, weight in zip(names, stored, strict=True):
        fitting = [one for one in left if tuple(one.shape) == weight.value.shape]
        named = [one for one in fitting if one.name == name]
        if not named and len(fitting) > 1:
            fitting = [one for one in fitting if one.name not in names] or fitting
        if not named and len(fitting) > 1:
            if has_names:
                message = (
                    f"`{saved_name}` has weights of one shape that cannot be told apart"
                )
                help = f"name them as the file does: {', '.join(names)}"
                raise FindingsError(Finding(message, help=help))
            is_guess = True
        ordered.append((named or fitting)[0])
        left = [one for one in left if one is not ordered[-1]]
    return ordered, is_guess
