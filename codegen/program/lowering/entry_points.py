"""Lowers an entry point: another graph over the model's layers."""

from dataclasses import replace

from codegen.program.lowering.blocks import check_outputs, lower_body, parameter_scope
from codegen.program.lowering.inputs import lower_inputs
from codegen.program.lowering.scope import Definitions
from codegen.program.lowering.step_names import StepNames
from codegen.program.name_checks import check_entry_point
from codegen.program.nodes import PREVIOUS, Block, EntryPoint
from codegen.spec import models
from codegen.spec.default_names import camel_case


def lower_entry_point(
    name: str,
    spec: models.Spec,
    model: Block,
    model_names: StepNames,
    definitions: Definitions,
) -> EntryPoint:
    section = spec.entry_points[name]
    definitions.findings += check_entry_point(name, section.place)
    scope = parameter_scope(model, definitions, is_model=True)
    scope.model_variables = model.variables
    inputs = lower_inputs(section.inputs or spec.inputs, scope)
    body = replace(
        model,
        name=camel_case(name),
        description=section.description,
        inputs=[each.label for each in inputs],
        steps=[],
        outputs=[label.value for label in section.outputs] or [PREVIOUS],
        variables=dict(model.variables),
        place=section.place,
    )
    if section.layers:
        taken = [each.name for each in inputs]
        names = StepNames(section.layers, taken, scope, model_names)
        for each in inputs if section.inputs else ():
            if model_names.is_step(each.name):
                message = f"a step of the model is already named `{each.name}`"
                scope.report(message, each.place, "give the input another `name`")
        lower_body(section.layers, section.outputs, names, body, scope)
    elif not section.inputs:
        check_outputs(section.outputs, body, scope)
    return EntryPoint(name, inputs, body, not section.layers, section.place)
