"""Gives everything in a spec a Python name that shadows no other."""

import ast
import builtins
from collections.abc import Iterable

from codegen.catalog.reserved_names import (
    MODEL_ATTRIBUTES,
    RESERVED_CLASSES,
    SPECIAL_CALL_ARGUMENTS,
)
from codegen.expr.names import own_function
from codegen.namespace import Namespace, identifier
from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Block,
    Foreign,
    Object,
    Program,
    Record,
    Value,
    all_values,
    nodes_of,
)
from codegen.render.support import SUPPORT_FUNCTIONS
from codegen.render.traits import Traits
from codegen.spec.default_names import snake_case


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What the templates import or define at the top of a module.
_GLOBALS = (
    RESERVED_CLASSES
    | SUPPORT_FUNCTIONS
    | _words("_FINGERPRINT build_model keras layers math ops to_jsonable_python")
)
# Classes of `_support.py` and their aliases, for a spec that takes their names.
_SUPPORT_ALIASES = {
    "GeneratedCell": "CellBase",
    "GeneratedFunctional": "FunctionalBase",
    "GeneratedLayer": "LayerBase",
    "GeneratedModel": "ModelBase",
    "GeneratedSequential": "SequentialBase",
    "Shape": "InputShape",
    "SharedBlock": "SharedCalls",
    "Tensor": "AnyTensor",
}
# What the templates use inside a function, and what linters take for digits.
_LOCALS = _words(
    "apply autocast bool dict dtype enumerate float input_shape int iter kwargs len next"
    " list model name params range self str super trainable training tuple zip I O l"
)
# What a generated model has.
RESERVED_ATTRIBUTES = MODEL_ATTRIBUTES | _words(
    "_fingerprint build_from_inputs conform make_inputs make_layers params reset_state"
    " reset_states"
)
# What `keras.layers.RNN` reads of its cell.
CELL_ATTRIBUTES = _words("get_initial_state output_size state_size")


class Globals:
    """The names at the top of the package's modules."""

    def __init__(self, program: Program, traits: dict[Block, Traits]) -> None:
        # Users import these by name, so they cannot be renamed.
        fixed: list[Block | Record] = [program.model, *program.records]
        self.params_class = f"{program.model.name}Params"
        names = Namespace([*_GLOBALS, *dir(builtins), self.params_class])
        names.taken.update(each.name for each in fixed)
        self.classes = {
            block: names.claim(block.name, f"{block.name}Block")
            for block in program.blocks
        } | {program.model: program.model.name}
        names.taken |= _LOCALS | {"inputs", "outputs"}
        self.support = {
            name: names.claim(name, alias) for name, alias in _SUPPORT_ALIASES.items()
        }
        entry_points = [each.name for each in program.entry_points]
        names.taken.update(f"{name}_model" for name in entry_points)
        self.entry_inputs = {n: names.claim(f"{n}_inputs") for n in entry_points}
        # The spec's `functions`, by their names there.
        self.definitions = names.claim_all(each.name for each in program.functions)
        self.functions = {program.model: names.claim(f"{program.name}_layer")}
        for block in program.blocks:
            stem = identifier(snake_case(block.name), "block_")
            self.functions[block] = names.claim(stem, f"{stem}_block")
        self.adders = {
            block: names.claim(f"add_{self.functions[block]}")
            for block in program.blocks
        }
        self.adapters = {
            parameter: names.claim(f"_{self.functions[block]}_{parameter.name}".upper())
            for block in program.blocks
            for parameter in block.parameters
        }
        values = [value for each in traits.values() for value in each.values]
        values += declared_values(program)
        objects = [
            (value.maker.path, value.is_reference)
            for value in all_values(*values)
            if isinstance(value, Object) and isinstance(value.maker, Foreign)
        ]
        paths = {path for path, _ in objects}
        paths.update(filter(None, map(own_function, nodes_of(*values))))
        # What is imported of the user's own code, by its dotted path.
        self.foreign = {
            path: names.claim(path.rpartition(".")[2], path.replace(".", "_"))
            for path in sorted(set(map(_imported_part, paths)))
        }
        self.passed_functions = sorted(
            {self.own(path) for path, is_reference in objects if is_reference}
        )
        self.taken = (
            _GLOBALS
            | {self.params_class, *self.support.values(), *self.foreign.values()}
            | {*self.classes.values(), *(record.name for record in program.records)}
            | {*self.definitions.values(), *self.entry_inputs.values()}
        )

    def own(self, path: str) -> str:
        """Return what generated code calls a class, method or function of the user's."""
        imported = _imported_part(path)
        return self.foreign[imported] + path.removeprefix(imported)


def _imported_part(path: str) -> str:
    """Return `pkg.Class` for `pkg.Class.method`, and any other path whole."""
    parts = path.split(".")
    classes = [n for n, part in enumerate(parts) if n and part[0].isupper()]
    is_method = classes and not parts[-1][0].isupper()
    return ".".join(parts[: classes[0] + 1]) if is_method else path


def declared_values(program: Program) -> list[Value | None]:
    """Return what is computed from the model's parameters, outside of any step."""
    inputs = [*program.inputs, *(x for e in program.entry_points for x in e.inputs)]
    sizes = (value for each in inputs for value in (each.shape, each.batch_size))
    return [*sizes, *program.compile.values()]


class Locals:
    """The names inside one block's functions, the same in every style."""

    def __init__(
        self,
        traits: Traits,
        names: Globals,
        declared_values: Iterable[Value | None],
        *,
        is_model: bool,
    ) -> None:
        block = traits.block
        objects = [*traits.objects, *(call.layer for call in traits.uses)]
        used = [o.maker for o in objects if isinstance(o.maker, Block)]
        space = Namespace(names.taken | _LOCALS)
        space.taken.update(names.functions[each] for each in used)
        space.taken.update(names.adders[each] for each in used)
        space.taken.update(SPECIAL_CALL_ARGUMENTS.intersection(block.inputs))
        # Keras would fill `x_mask` with the mask of `x`, and `Pinned` takes `mode`.
        filled = {"mode", *(f"{label}_mask" for label in block.inputs)}
        space.taken.update(filled.intersection(block.optional))
        if block.states:
            space.taken.add("states")
        if is_model and len(block.inputs) > 1:
            space.taken.add("inputs")
        declared = [parameter.name for parameter in block.parameters]
        # A model's parameters are fields of `params`, and need no name of their own.
        self.parameters = space.claim_all([] if is_model else declared)
        in_comprehensions = [
            name.id
            for node in nodes_of(*traits.values, *(declared_values if is_model else ()))
            if isinstance(node, ast.comprehension)
            for name in ast.walk(node.target)
            if isinstance(name, ast.Name)
        ]
        untouched = {PREVIOUS, TRAINING, *declared} - traits.reassigned
        variables = [name for name in block.variables if name not in untouched]
        self.variables = space.claim_all([*variables, *in_comprehensions])
        self.variables[PREVIOUS] = space.claim("x", "y", "hidden", "h")
        self.variables[TRAINING] = TRAINING
        self.taken = space.taken
