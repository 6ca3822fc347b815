"""The model's inputs: how they are passed, declared and coerced."""

import ast
from collections.abc import Mapping

from codegen.program.nodes import Input, Program
from codegen.render.python import syntax as py
from codegen.render.traits import nodes_of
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


def declared_inputs(writer: ValueWriter) -> ast.expr:
    """Return the `keras.Input`s that the spec asks for."""
    program, tensors = writer.plan.program, {}
    for each in program.inputs:
        shape = writer.value(each.shape, sizes=True)
        batch = {"batch_size": writer.value(each.batch_size)} if each.batch_size else {}
        tensors[each.label] = py.call("keras.Input", shape, **batch, **_options(each))
    return structured(tensors, program.structure)


def conformed(writer: ValueWriter, tensors: list[ast.expr]) -> list[ast.expr]:
    """Return the inputs, coerced as a functional model would coerce them."""
    return [
        py.call(
            "conform",
            tensor,
            writer.value(each.shape, sizes=True),
            py.constant(each.dtype),
        )
        for tensor, each in zip(tensors, writer.plan.program.inputs, strict=True)
    ]


def forgetting_lengths(writer: ValueWriter) -> list[ast.stmt]:
    """Return what takes out of `input_shape` the lengths that the spec leaves open."""
    program = writer.plan.program
    if not any(_has_open_axis(each) for each in program.inputs):
        return []
    shapes = {}
    for each, given in zip(
        program.inputs, parts_of(program, "input_shape"), strict=True
    ):
        declared = writer.value(each.shape, sizes=True)
        is_open = _has_open_axis(each)
        shapes[each.label] = (
            py.call("as_declared", given, declared) if is_open else given
        )
    return [py.assign("input_shape", structured(shapes, program.structure))]


def _has_open_axis(declared: Input) -> bool:
    return any(
        isinstance(node, ast.Constant) and node.value is None
        for node in nodes_of(declared.shape)
    )


def symbolic_inputs(writer: ValueWriter) -> list[ast.expr]:
    """Return a coerced symbolic tensor for each shape in `input_shape`."""
    shapes = parts_of(writer.plan.program, "input_shape")
    return conformed(writer, [py.call("KerasTensor", shape) for shape in shapes])


def built_inputs(writer: ValueWriter) -> list[ast.stmt]:
    """Return the statements that give `keras.Input`s for the shapes in `input_shape`."""
    program, names = writer.plan.program, writer.locals.variables
    tensors = {
        each.label: py.call(
            "keras.Input", batch_shape=f"{names[each.label]}.shape", **_options(each)
        )
        for each in program.inputs
    }
    coercions = map(py.assign, map(names.__getitem__, tensors), symbolic_inputs(writer))
    return [
        *forgetting_lengths(writer),
        *coercions,
        ast.Return(structured(tensors, program.structure)),
    ]


def _options(declared: Input) -> dict[str, ast.expr]:
    dtype = (
        {} if declared.dtype == "float32" else {"dtype": py.constant(declared.dtype)}
    )
    return dtype | {"name": py.constant(declared.name)}
