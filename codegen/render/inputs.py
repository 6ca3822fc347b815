"""The model's inputs: how they are passed and declared."""

import ast
from collections.abc import Mapping

from codegen.program.nodes import Input, Program
from codegen.render.python import syntax as py
from codegen.render.values import ValueWriter


def structured(parts: Mapping[str, ast.expr], structure: str) -> ast.expr:
    """Return a model's inputs or outputs in the form in which they are passed."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    return py.dict_of(parts) if structure == "dict" else py.list_of(parts.values())


def parts_of(program: Program, whole: str) -> list[ast.expr]:
    """Return each input, as taken from a variable that holds them in that form."""
    labels = program.model.inputs
    if len(labels) == 1:
        return [py.name(whole)]
    keys = labels if program.structure == "dict" else range(len(labels))
    return [py.item(whole, py.constant(key)) for key in keys]


def unpacking(program: Program, variables: list[str]) -> list[ast.stmt]:
    """Return the statements that take several inputs out of `inputs`."""
    if program.structure == "list":
        return [py.assign(py.tuple_of(variables), "inputs")]
    return list(map(py.assign, variables, parts_of(program, "inputs")))


def declared_inputs(writer: ValueWriter) -> ast.expr:
    """Return the `keras.Input`s that the spec asks for."""
    program, tensors = writer.plan.program, {}
    for each in program.inputs:
        shape = writer.value(each.shape, sizes=True)
        batch = {"batch_size": writer.value(each.batch_size)} if each.batch_size else {}
        tensors[each.label] = py.call("keras.Input", shape, **batch, **_options(each))
    return structured(tensors, program.structure)


def _options(declared: Input) -> dict[str, ast.expr]:
    dtype = (
        {} if declared.dtype == "float32" else {"dtype": py.constant(declared.dtype)}
    )
    return dtype | {"name": py.constant(declared.name)}
