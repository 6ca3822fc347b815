"""The model's inputs: how they are passed and declared."""

import ast
from collections.abc import Mapping, Sequence

from codegen.program.nodes import Input
from codegen.render.python import syntax as py
from codegen.render.values import ValueWriter


def structured(parts: Mapping[str, ast.expr], structure: str) -> ast.expr:
    """Return a model's inputs or outputs in the form in which they are passed."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    return py.dict_of(parts) if structure == "dict" else py.list_of(parts.values())


def parts_of(writer: ValueWriter) -> list[ast.expr]:
    """Return each input, as taken from the variable that holds them in that form."""
    labels, whole = writer.block.inputs, argument_name(writer)
    if len(labels) == 1:
        return [py.name(whole)]
    keys = labels if writer.plan.program.structure == "dict" else range(len(labels))
    return [py.item(whole, py.constant(key)) for key in keys]


def unpacking(writer: ValueWriter) -> list[ast.stmt]:
    """Return the statements that take a model's inputs out of `inputs`, if it has several."""
    labels = writer.block.inputs
    variables = [writer.locals.variables[label] for label in labels]
    if len(labels) == 1:
        return []
    if writer.plan.program.structure == "list":
        return [py.assign(py.tuple_of(variables), "inputs")]
    return list(map(py.assign, variables, parts_of(writer)))


def argument_name(writer: ValueWriter) -> str:
    """Return the variable that holds all of a model's inputs."""
    first, *others = writer.block.inputs
    return "inputs" if others else writer.locals.variables[first]


def declared_inputs(writer: ValueWriter, inputs: Sequence[Input]) -> ast.expr:
    """Return the `keras.Input`s that the spec asks for."""
    program, tensors = writer.plan.program, {}
    for each in inputs:
        with writer.before_steps():
            shape = writer.value(each.shape, sizes=True)
            size = writer.value(each.batch_size) if each.batch_size else None
        batch = {"batch_size": size} if size else {}
        tensors[each.label] = py.call("keras.Input", shape, **batch, **_options(each))
    return structured(tensors, program.structure)


def _options(declared: Input) -> dict[str, ast.expr]:
    dtype = (
        {} if declared.dtype == "float32" else {"dtype": py.constant(declared.dtype)}
    )
    return dtype | {"name": py.constant(declared.name)}
