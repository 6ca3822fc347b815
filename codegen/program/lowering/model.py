"""Turns a loaded spec into a program, and reports every mistake on the way."""

from collections.abc import Iterable, Iterator

from codegen.catalog.reserved_names import RESERVED_CLASSES
from codegen.findings import Finding, Place
from codegen.program.lowering.blocks import (
    input_places,
    lower_block,
    lower_body,
    outline,
    outline_block,
    parameter_scope,
)
from codegen.program.lowering.compile_section import lower_compile
from codegen.program.lowering.dependency_order import ordered, reachable
from codegen.program.lowering.entry_points import lower_entry_point
from codegen.program.lowering.functions import functions_used, lower_functions
from codegen.program.lowering.inputs import lower_inputs
from codegen.program.lowering.scope import Definitions, TooManyMistakesError
from codegen.program.lowering.step_names import StepNames
from codegen.program.lowering.types import lower_types, records_used
from codegen.program.name_checks import (
    check_class,
    check_field,
    check_variable,
)
from codegen.program.nodes import (
    Block,
    Expression,
    Function,
    Input,
    Object,
    Program,
    Record,
    Value,
    all_steps,
    all_values,
    is_broken,
)
from codegen.program.passes.bodies import values_of
from codegen.program.passes.liveness import unconnected_steps, unread_results
from codegen.program.passes.reads import output_labels
from codegen.spec import models
from codegen.spec.default_names import camel_case
from codegen.spec.loader import LoadedSpec
from codegen.spec.text.tree import Node


def lower(
    loaded: LoadedSpec, modules: Iterable[str]
) -> tuple[Program | None, list[Finding]]:
    """Return the program, if there is one that can be walked, even with errors in it."""
    spec = loaded.spec
    if spec is None:
        return None, []
    definitions = Definitions(tuple(modules), model_parameters=frozenset(spec.params))
    try:
        return _lower(loaded, spec, definitions), definitions.findings
    except TooManyMistakesError:
        return None, definitions.findings


def _lower(
    loaded: LoadedSpec, spec: models.Spec, definitions: Definitions
) -> Program | None:
    findings = definitions.findings
    if not lower_types(spec.types, definitions):
        return None
    if spec.functions:
        lower_functions(spec.functions, definitions)
    flawed = _lower_blocks(spec, definitions)
    blocks = definitions.blocks
    block_uses = {name: _blocks_used(block) for name, block in blocks.items()}
    order, nesting = ordered(block_uses, "block")
    findings += nesting
    program = None
    inputs = {blocks[name]: input_places(each) for name, each in spec.blocks.items()}
    if spec.layers is not None:
        before = len(findings)
        program = _lower_model(loaded, spec, definitions)
        if spec.damaged or len(findings) > before:
            flawed.update(_bodies(program))
        for body, declared in _bodies(program).items():
            inputs[body] = {each.label: each.place for each in declared}
    for name in reversed(order):
        if blocks[name].is_layer:
            for inner in block_uses[name]:
                blocks[inner].is_layer = True
    for block, places in inputs.items():
        if block not in flawed and not _has_gaps(block):
            findings += unconnected_steps(block) or unread_results(
                block,
                places,
                program.entry_points if program and block in _bodies(program) else (),
            )
    if program is None or nesting:
        return None
    called = [name for body in _bodies(program) for name in _blocks_used(body)]
    program.blocks = [blocks[name] for name in reachable(called, block_uses)]
    if spec.functions:
        program.functions = functions_used(_values(program), definitions)
    holders: list[Block | Function] = [
        program.model,
        *program.blocks,
        *program.functions,
    ]
    parameters = [parameter for each in holders for parameter in each.parameters]
    program.records = records_used(parameters, definitions.records)
    findings += _clashes(program)
    return program


def _lower_blocks(spec: models.Spec, definitions: Definitions) -> set[Block]:
    """Fill in the blocks. Return those with a mistake."""
    for name, section in spec.blocks.items():
        definitions.findings += check_class(name, section.place, "block")
        block = definitions.blocks[name] = outline_block(name, section, definitions)
        if section.damaged:
            definitions.damaged.add(block)
    flawed = set(definitions.damaged)
    for name, section in spec.blocks.items():
        block, before = definitions.blocks[name], len(definitions.findings)
        lower_block(section, block, definitions)
        if len(definitions.findings) > before:
            flawed.add(block)
        elif not _has_gaps(block) and unconnected_steps(block):
            block.is_layer = True  # Inside a layer, a functional model drops nothing.
    return flawed


def _lower_model(
    loaded: LoadedSpec, spec: models.Spec, definitions: Definitions
) -> Program:
    model = outline(camel_case(loaded.name), spec, [*spec.inputs], definitions)
    for parameter in model.parameters:
        name, place = parameter.name, parameter.place
        findings = check_variable(name, place)
        definitions.findings += findings or check_field(
            name, place, definitions.records
        )
    settings = parameter_scope(model, definitions, is_model=True)
    scope = parameter_scope(model, definitions, is_model=True)
    inputs = lower_inputs(spec.inputs, scope)
    names = StepNames(spec.layers or [], [each.name for each in inputs], scope)
    lower_body(spec.layers or [], spec.outputs, names, model, scope)
    budget = {
        key: (node.value, node.place)
        for key, node in spec.budget or ()
        if isinstance(node, Node)
    }
    return Program(
        name=loaded.name,
        path=loaded.path,
        styles=tuple(dict.fromkeys(spec.styles)) if spec.styles else None,
        records=[],
        blocks=[],
        model=model,
        inputs=inputs,
        structure=spec.structure,
        compile=(
            lower_compile(spec.compile, output_labels(model), settings)
            if spec.compile
            else {}
        ),
        target=budget.pop("target", None),
        budget=budget,
        entry_points=[
            lower_entry_point(name, spec, model, names, definitions)
            for name in spec.entry_points
        ],
    )


def _has_gaps(block: Block) -> bool:
    """Whether a step has a mistake, which makes the block's data flow unreliable."""
    values = (value for step in all_steps(block.steps) for value in step.values)
    return any(
        isinstance(v, Expression) and is_broken(v.tree) for v in all_values(*values)
    )


def _bodies(program: Program) -> dict[Block, list[Input]]:
    """Return the model and the entry points that have steps, each with its inputs."""
    own = (each for each in program.entry_points if not each.is_cut)
    return {program.model: program.inputs} | {each.body: each.inputs for each in own}


def _values(program: Program) -> Iterator[Value | None]:
    """Yield everything that the program evaluates."""
    yield from program.compile.values()
    for inputs in _bodies(program).values():
        yield from (value for each in inputs for value in (each.shape, each.batch_size))
    for block in [*_bodies(program), *program.blocks]:
        yield from values_of(block)


def _blocks_used(block: Block) -> dict[str, Place]:
    used: dict[str, Place] = {}
    for step in all_steps(block.steps):
        for value in all_values(*step.values):
            if isinstance(value, Object) and isinstance(value.maker, Block):
                used.setdefault(value.maker.name, value.place)
    return used


def _clashes(program: Program) -> list[Finding]:
    """Report the classes that would share a name. A block's class is renamed instead."""
    model = program.model.name
    taken = {block.name: f"the block {block.name}" for block in program.blocks}
    taken |= {model: "the model's class", f"{model}Params": "the model's parameters"}
    remedies: dict[Block | Record, str] = {
        program.model: f"the model is named by `name`, or else after its file: write `name: {program.name}_model`"
    }
    remedies |= dict.fromkeys(program.records, "rename the type")
    hiding = [
        Finding(
            f"this would be a class named `{each.name}`, a name that generated code needs for something else",
            each.place,
            help,
        )
        for each, help in remedies.items()
        if each.name in RESERVED_CLASSES
    ]
    return hiding + [
        Finding(
            f"the type {record.name} and {taken[record.name]} would have the same name in the generated code",
            record.place,
            "rename the type",
        )
        for record in program.records
        if record.name in taken
    ]
