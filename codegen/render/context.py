"""The `package` that templates see: all that they need to know of a spec."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from codegen.catalog.releases import Release
from codegen.expr.names import names_in
from codegen.program.nodes import Entries, Value
from codegen.program.passes.bodies import blocks_of_model
from codegen.program.requirements import requirements
from codegen.render.fingerprint import graph_fingerprint
from codegen.render.functions import PythonFunction, python_function
from codegen.render.inputs import declared_inputs
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.signatures import Declaration, fields
from codegen.render.styles.entry_points import EntryFunction, entry_function
from codegen.render.styles.functional import Closure, closure, closures_reached
from codegen.render.styles.sequential import Chain
from codegen.render.styles.subclass import Class, ClassWriter, with_local_params
from codegen.render.styles.subclass_entry_points import EntryMethod, entry_method
from codegen.render.styles.subclass_slots import Slots
from codegen.render.support import SUPPORT_FUNCTIONS
from codegen.render.values import ValueWriter

_SUPPORT = ("InlineLayer", "Pinned", *SUPPORT_FUNCTIONS)
_PER_OUTPUT = ("loss", "loss_weights", "metrics", "weighted_metrics")


class ParameterClass(NamedTuple):
    name: str
    description: str | None
    fields: list[Declaration]


class KerasRequirement(NamedTuple):
    release: Release
    # What needs it, in words.
    subjects: list[str]


class Package:
    """Each property is computed when a template first reads it."""

    def __init__(self, plan: Plan, styles: Sequence[str]) -> None:
        self._plan = plan
        self._program = program = plan.program
        self._values = ValueWriter(plan, program.model)
        self._inline_blocks = [block for block in program.blocks if not block.is_layer]
        self.name = program.name
        self.description = program.model.description
        self.styles = styles
        self.dtype = py.constant(program.model.dtype) if program.model.dtype else None
        self.structure = program.structure
        self.may_leave_layers_unread = program.may_leave_layers_unread
        self.input_count = len(program.inputs)
        self.params_class = plan.names.params_class
        self.support = plan.names.support
        self.patched_layers = list(plan.patched.values())
        self.support_names = _import_groups(
            {name: name for name in (*_SUPPORT, *plan.patched)} | self.support
        )
        self.custom_layer_names = _as_isort(
            plan.names.classes[b] for b in program.blocks if b.is_layer
        )
        self.parameter_class_names = _as_isort(
            [self.params_class, *(record.name for record in program.records)]
        )
        self.function_names = _as_isort(plan.names.definitions.values())
        self.passed_functions = plan.names.passed_functions
        self.entry_model_names = _as_isort(
            f"{each.name}_model" for each in program.entry_points
        )
        self.entry_point_names = _as_isort(
            [*self.entry_model_names, *plan.names.entry_inputs.values()]
        )
        self.closure_names = _as_isort(
            plan.names.functions[block] for block in self._inline_blocks
        )

    @cached_property
    def graph_fingerprint(self) -> str:
        return graph_fingerprint(self._program)

    @cached_property
    def functions(self) -> list[PythonFunction]:
        return [python_function(self._plan, each) for each in self._program.functions]

    @cached_property
    def entry_points(self) -> list[EntryFunction]:
        has_closures = set(self.styles) != {"subclass"}
        entry_points = self._program.entry_points
        return [entry_function(self._plan, each, has_closures) for each in entry_points]

    @cached_property
    def entry_closures(self) -> list[Closure]:
        """The blocks that entry points call, unless `functional.py` has them."""
        if "functional" in self.styles:
            return []
        steps = (step for each in self.entry_points for step in each.block_calls)
        return closures_reached(self._plan, steps)

    @cached_property
    def entry_methods(self) -> list[EntryMethod]:
        slots = self._subclass[1]
        return [entry_method(self._plan, e, slots) for e in self._program.entry_points]

    @cached_property
    def _subclass(self) -> tuple[Class, Slots]:
        writer = ClassWriter(self._plan, self._program.model)
        return writer.write(), writer.slots

    @cached_property
    def functional_model(self) -> Closure:
        return closure(self._plan, self._program.model)

    @cached_property
    def closures(self) -> list[Closure]:
        return [closure(self._plan, block) for block in self._inline_blocks]

    @property
    def subclass_model(self) -> Class:
        return self._subclass[0]

    @cached_property
    def classes(self) -> list[Class]:
        # An entry point's own blocks are only ever functions.
        used = blocks_of_model(self._program)
        blocks = [block for block in self._inline_blocks if block in used]
        return [ClassWriter(self._plan, block).write() for block in blocks]

    @cached_property
    def custom_layers(self) -> list[Class]:
        blocks = [block for block in self._program.blocks if block.is_layer]
        return [ClassWriter(self._plan, block).write() for block in blocks]

    @cached_property
    def chain(self) -> Chain:
        return Chain(self._plan)

    @cached_property
    def parameter_classes(self) -> list[ParameterClass]:
        records = [
            ParameterClass(each.name, each.description, fields(self._plan, each.fields))
            for each in self._program.records
        ]
        own = fields(self._plan, self._program.model.parameters)
        return [*records, ParameterClass(self.params_class, None, own)]

    @cached_property
    def exports(self) -> list[str]:
        names = [*self.styles, *self.parameter_class_names, *self.custom_layer_names]
        names += ["copy_weights", "named_layers", "named_weights"]
        names += self.entry_model_names
        return _as_isort([*names, "compile_model"] if self.compile else names)

    @cached_property
    def keras_requirement(self) -> KerasRequirement | None:
        """The release of Keras that the spec needs, unless the oldest one will do."""
        needs = requirements(self._program)
        if not needs:
            return None
        newest = needs[0].release
        subjects = [each.subject for each in needs if each.release == newest]
        return KerasRequirement(newest, subjects)

    @cached_property
    def own_imports(self) -> list[ast.ImportFrom]:
        """The imports of the user's own code."""
        return _imports(self._plan.names.foreign)

    @property
    def passed_function_imports(self) -> list[ast.ImportFrom]:
        wanted = {name.partition(".")[0] for name in self.passed_functions}
        foreign = self._plan.names.foreign.items()
        return _imports({path: local for path, local in foreign if local in wanted})

    @cached_property
    def inputs(self) -> ast.expr:
        return declared_inputs(self._values, self._program.inputs)

    @cached_property
    def make_inputs(self) -> list[ast.stmt]:
        """The body of the subclass's method that returns `inputs`."""
        inputs = declared_inputs(self._values, self._program.inputs)
        names = (node for node in ast.walk(inputs) if isinstance(node, ast.Name))
        own = {name: py.name("self.params") for name in names if name.id == "params"}
        return with_local_params([ast.Return(py.replaced(inputs, own))])

    @cached_property
    def compile(self) -> ast.expr | None:
        """The arguments of `model.compile`, if the spec asks for one."""
        with self._values.before_steps():
            arguments = {
                key: (
                    self._per_output(value)
                    if key in _PER_OUTPUT
                    else self._values.value(value)
                )
                for key, value in self._program.compile.items()
            }
        return py.dict_of(arguments) if arguments else None

    @property
    def compile_reads_params(self) -> bool:
        return self.compile is not None and "params" in names_in(self.compile)

    @property
    def output_list(self) -> ast.expr | None:
        """The outputs' labels, if the model returns a list."""
        outputs = self._program.model.outputs
        is_list = len(outputs) > 1 and self.structure == "list"
        return py.list_of(map(py.constant, outputs)) if is_list else None

    def _per_output(self, value: Value) -> ast.expr:
        outputs = self._program.model.outputs
        if not isinstance(value, Entries) or (outputs[1:] and self.structure == "dict"):
            return self._values.value(value)
        written = {key: self._values.value(each) for key, each in value.entries.items()}
        if len(outputs) == 1:
            return next(iter(written.values()))
        return py.list_of(written.get(label, py.constant(None)) for label in outputs)


def _imports(local_names: Mapping[str, str]) -> list[ast.ImportFrom]:
    """Return the imports that give each dotted path its local name."""
    modules: dict[str, dict[str, str]] = {}
    for path, local in local_names.items():
        module, _, name = path.rpartition(".")
        modules.setdefault(module, {})[name] = local
    return [
        ast.ImportFrom(module, list(map(ast.alias, names)), 0)
        for module in sorted(modules, key=str.lower)
        for names in _import_groups(modules[module])
    ]


def _import_groups(local_names: Mapping[str, str]) -> list[list[str]]:
    """Return what each import of one module lists. A renamed name gets its own."""
    names = _as_isort(local_names)
    plain = [name for name in names if local_names[name] == name]
    renamed = [
        [f"{name} as {local_names[name]}"] for name in names if name not in plain
    ]
    return [plain, *renamed] if plain else renamed


def _as_isort(names: Iterable[str]) -> list[str]:
    """Sort constants, then classes, then functions, with numbers in their order."""

    def key(name: str) -> tuple[int, list[str | int], str]:
        kind = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
        parts = re.split(r"(\d+)", name.lower())
        return kind, [int(p) if i % 2 else p for i, p in enumerate(parts)], name

    return sorted(names, key=key)
