"""Lowers what is constructed: layers, blocks, other Keras objects, and their arguments."""

import keyword
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.apply import apply_layer
from codegen.catalog.signature import Family, Signature
from codegen.catalog.tensor import InvalidCallError
from codegen.expr.parser import is_expression
from codegen.findings import Place, did_you_mean, listing, nearest_or_all, quote
from codegen.program.argument_checks import BLOCK_CALL, complaint, spelt, string_options
from codegen.program.lowering.parameters import literal_parts, plain_value, typed_value
from codegen.program.lowering.scope import Scope, modules_help
from codegen.program.nodes import Block, Foreign, Items, Object, Value, broken
from codegen.program.param_types import constant
from codegen.spec.steps import KINDS
from codegen.spec.text.tree import Node

Maker = Signature | Block | Foreign

_KERAS_MODULES: dict[str, Family] = {
    "keras.applications": "application",
    "keras.constraints": "constraint",
    "keras.initializers": "initializer",
    "keras.layers": "layer",
    "keras.losses": "loss",
    "keras.metrics": "metric",
    "keras.optimizers.schedules": "schedule",
    "keras.optimizers": "optimizer",
    "keras.regularizers": "regularizer",
}
_CELL_ARGUMENTS = ("cell", "cells")
_INPUT_ARGUMENTS = ("batch_input_shape", "input_dim", "input_length", "input_shape")


def find_maker(name: str, family: Family, place: Place, scope: Scope) -> Maker | None:
    """Return what `name` stands for, or None if there is a mistake, which is reported."""
    blocks = scope.definitions.blocks if family == "layer" else {}
    if name in blocks:
        return None if blocks[name] in scope.definitions.damaged else blocks[name]
    if "." in name and not name.startswith("keras."):
        return _foreign(name, place, scope)
    wanted, short = family, name
    for module, member in _KERAS_MODULES.items():
        fits = member == family or (member, family) == ("application", "layer")
        if fits and short.startswith(f"{module}."):
            wanted, short = member, short.removeprefix(f"{module}.")
    signature = lookup.find(wanted, short)
    if signature is None:
        help = _spelling_help(short, wanted, [*blocks] if short == name else [])
        scope.report(f"unknown {wanted} {quote(name)}", place, help)
    elif signature.refusal:
        scope.report(f"{signature.name} cannot be used: {signature.refusal}", place)
        return None
    return signature


def _spelling_help(name: str, family: Family, blocks: list[str]) -> str | None:
    if family != "layer":
        classes = [each for each in lookup.names(family) if each[0].isupper()]
        return nearest_or_all(name, classes, "there are")
    if name == "Input":
        return "a model's inputs go under the top-level `inputs` key"
    if application := lookup.find("application", name):
        return f"write `keras.{application.path}`"
    if lookup.is_string_name("activation", name.lower()):
        return f"write `Activation: {name.lower()}`"
    steps = [*KINDS] if name.islower() else []
    return (
        did_you_mean(name.rpartition(".")[2], [*steps, *lookup.names(family), *blocks])
        or "`keras-codegen layers` lists the layers"
    )


def _foreign(path: str, place: Place, scope: Scope) -> Foreign | None:
    parts = path.split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        scope.report(f"{quote(path)} is not a dotted path", place)
    elif scope.definitions.is_own(path):
        return Foreign(path)
    elif parts[0] in ("layers", "applications") or parts[1] == "keras":
        start = "keras." + ".".join(parts[-2:])
        scope.report(f"unknown path {quote(path)}", place, f"write `{start}`")
    else:
        scope.report(
            f"{quote(path)} is in none of the project's `modules`",
            place,
            modules_help(parts[0]),
        )
    return None


def construct(
    maker: Maker, written: Node[Any] | None, place: Place, scope: Scope
) -> Object:
    """Lower the arguments: a mapping of them, the first alone, or nothing."""
    if isinstance(maker, Foreign):
        return _construct_foreign(maker, written, place, scope)
    if isinstance(maker, Signature):
        before = scope.mistakes()
        required = {name: each.required for name, each in maker.arguments.items()}
        first = [name for name, each in maker.arguments.items() if each.positional]
        nodes = _by_name(maker.name, required, first[:1], written, place, scope)
        arguments = {
            name: argument_value(maker, name, node, scope)
            for name, node in nodes.items()
        }
        if maker.family == "layer" and scope.mistakes() == before:
            _check_together(maker, arguments, place, scope)
    else:
        parameters = {parameter.name: parameter for parameter in maker.parameters}
        required = {name: each.default is None for name, each in parameters.items()}
        nodes = _by_name(maker.name, required, [*required][:1], written, place, scope)
        arguments = {
            name: typed_value(node, parameters[name], scope)
            for name, node in nodes.items()
        }
    return Object(maker, arguments, place)


def _check_together(
    layer: Signature, arguments: dict[str, Value], place: Place, scope: Scope
) -> None:
    """Run the layer's rule on the literal arguments, since a walk may never reach it."""
    literals = {name: constant(value) for name, value in arguments.items()}
    try:
        apply_layer(layer.name, literals, {})
    except InvalidCallError as error:
        fault = arguments.get(error.argument or "")
        scope.report(error.message, fault.place if fault else place, error.help)


def _construct_foreign(
    maker: Foreign, written: Node[Any] | None, place: Place, scope: Scope
) -> Object:
    if written is None or not isinstance(written.value, dict):
        return Object(maker, {}, place, _untyped(written, scope) if written else None)
    arguments = {}
    for name, node in written.value.items():
        if not name.isidentifier() or keyword.iskeyword(name):
            scope.report(f"{quote(name)} cannot name an argument", node.key_place)
        arguments[name] = _untyped(node, scope)
    return Object(maker, arguments, place)


def _untyped(node: Node[Any], scope: Scope) -> Value:
    """Lower an argument of a user's class. An object is recognised by its name alone."""
    if isinstance(node.value, list):
        return Items([_untyped(item, scope) for item in node.value], node.place)
    if isinstance(node.value, dict) and len(node.value) == 1:
        [name] = node.value
        modules = ("keras", *scope.definitions.modules)
        if name in scope.definitions.blocks:
            return _object(node, "layer", scope)
        for module, family in sorted(_KERAS_MODULES.items(), key=_layers_first):
            known = lookup.find(family, name.removeprefix(f"{module}."))
            if known and not name.islower() and family != "application":
                return _object(node, family, scope)
        if any(name.startswith(f"{module}.") for module in modules):
            return _object(node, "layer", scope)
    return plain_value(node, scope)


def _layers_first(entry: tuple[str, Family]) -> bool:
    return entry[1] != "layer"


def _by_name(
    owner: str,
    required: dict[str, bool],
    first: list[str],
    written: Node[Any] | None,
    place: Place,
    scope: Scope,
) -> dict[str, Node[Any]]:
    """Return the known arguments, and report unknown and missing ones."""
    nodes: dict[str, Node[Any]] = {}
    if written and isinstance(written.value, dict):
        nodes = written.value
    elif written and first:
        nodes = {first[0]: written}
    elif written:
        message = f"{owner} takes no unnamed argument"
        scope.report(message, written.place, "to say what it is called on, use `from`")
    missing = [name for name in required if required[name] and name not in nodes]
    for name, node in nodes.items():
        if name in required:
            continue
        help = nearest_or_all(name, [n for n in required if n not in nodes], "it takes")
        if name in _INPUT_ARGUMENTS and not missing:
            help = "remove it: shapes follow from the top-level `inputs`"
        scope.report(f"{owner} has no argument {quote(name)}", node.key_place, help)
        missing = [each for each in missing if help != did_you_mean(each, [each])]
    if missing:
        form = ", ".join(f"{name}: ..." for name in required if required[name])
        scope.report(
            f"{owner} needs {listing(missing)}", place, f"write `{owner}: {{{form}}}`"
        )
    return {name: node for name, node in nodes.items() if name in required}


def argument_value(owner: Signature, name: str, node: Node[Any], scope: Scope) -> Value:
    """Lower what is written for an argument of a Keras class or function."""
    argument = owner.arguments[name]
    family, value = argument.family, node.value
    if family and isinstance(value, dict):
        return _check_cell(_object(node, family, scope), name, scope)
    if family in ("layer", "loss", "metric") and isinstance(value, list):
        items = [argument_value(owner, name, item, scope) for item in value]
        return Items(items, node.place)
    if isinstance(value, str) and not is_expression(value):
        if family == "layer":
            bare = node.holding({value: Node(None, node.place)})
            return _check_cell(_object(bare, family, scope), name, scope)
        if family and _is_own_path(value):
            return _own_object(value, node.place, scope)
        if options := string_options(name, argument):
            node = node.holding(spelt(value, options))
    if refusal := complaint(owner, name, literal_parts(node)):
        message, help = refusal.message, refusal.help
        if isinstance(value, str) and value in scope.variables:
            help = f"an expression starts with `=`: write `={value}`"
        elif family and lookup.find(family, str(value)):
            help = f"write it as an object: `{{{value}: {{}}}}`"
        scope.report(message, node.place, help)
        return broken(node.place)
    return plain_value(node, scope)


def block_policy(node: Node[Any], scope: Scope) -> Value:
    """Lower the `dtype` of a block or of the model."""
    value = argument_value(BLOCK_CALL, "dtype", node, scope)
    if isinstance(policy := constant(value), str) and "float" not in policy:
        help = "write one such as `float32` or `mixed_float16`; for integers, quantize the trained model"
        scope.report(f"layers cannot be built in {quote(policy)}", node.place, help)
        return broken(node.place)
    return value


def _is_own_path(text: str) -> bool:
    root, dot, _ = text.partition(".")
    return bool(dot) and root.isidentifier() and root not in ("keras", "tf")


def _own_object(path: str, place: Place, scope: Scope) -> Value:
    """Lower a bare dotted path: a function is passed as it is, and a class constructed."""
    maker = _foreign(path, place, scope)
    if maker is None:
        return broken(place)
    is_class = path.rpartition(".")[2][:1].isupper()
    return Object(maker, {}, place, is_reference=not is_class)


def _check_cell(value: Value, argument: str, scope: Scope) -> Value:
    if isinstance(value, Object) and isinstance(block := value.maker, Block):
        if block.states and argument not in _CELL_ARGUMENTS:
            refuse_cell(block, value.place, scope)
        elif not block.states and argument in _CELL_ARGUMENTS:
            message = f"{block.name} has no `states`, so it is no recurrent cell"
            scope.report(message, value.place, "add `states: {h: =units}` to it")
    return value


def refuse_cell(cell: Block, place: Place, scope: Scope) -> None:
    message = f"{cell.name} has `states`, so it is a cell, which only `RNN` can call"
    scope.report(message, place, f"write `RNN: {{cell: {{{cell.name}: {{...}}}}}}`")


def _object(node: Node[Any], family: Family, scope: Scope) -> Value:
    if len(node.value) != 1:
        message = f"an object is a mapping with one key, got {len(node.value)} keys"
        help = "its arguments go inside, as in `{Adam: {learning_rate: 0.001}}`"
        scope.report(message, node.place, help)
        return broken(node.place)
    [(name, written)] = node.value.items()
    # Activations are functions; one with arguments is a layer, such as `LeakyReLU`.
    family = "layer" if family == "activation" else family
    maker = find_maker(name, family, written.key_place, scope)
    if maker is None:
        return broken(node.place)
    if isinstance(maker, Block):
        maker.is_layer = True
        if maker.dtype:
            message = (
                f"{name} has its own `dtype`, so it cannot be another layer's argument"
            )
            scope.report(message, written.key_place, "remove the block's `dtype`")
        if len(maker.required) > 1:
            message = f"{name} has {len(maker.required)} inputs, and gets only one here"
            scope.report(message, written.key_place)
    arguments = None if written.value is None else written
    return construct(maker, arguments, written.key_place, scope)
