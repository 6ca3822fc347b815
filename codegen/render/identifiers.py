"""Gives everything in a spec a Python name that shadows no other."""

import ast
import builtins

from codegen.catalog.reserved_names import (
    MODEL_ATTRIBUTES,
    RESERVED_CLASSES,
    SPECIAL_CALL_ARGUMENTS,
)
from codegen.namespace import Namespace, identifier
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Foreign,
    Object,
    Program,
    Record,
    all_values,
    nodes_of,
)
from codegen.render.traits import Traits
from codegen.spec.default_names import snake_case


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What the templates import or define at the top of a module.
_GLOBALS = RESERVED_CLASSES | _words(
    "as_int as_ints as_model build_model defaults_from eagerly infer keras layers math"
    " ops params_of reads_each_shape reads_every_layer rename_ops to_jsonable_python"
)
# Classes of `_support.py` and their aliases, for a spec that takes their names.
_SUPPORT_ALIASES = {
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
    "apply autocast bool dict dtype enumerate float input_shape iter kwargs len next"
    " list model name params range self str super trainable training tuple zip I O l"
)
# What a generated model has.
RESERVED_ATTRIBUTES = MODEL_ATTRIBUTES | _words(
    "build_from_inputs conform make_inputs make_layers params reset_state reset_states"
)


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
        paths = {
            value.maker.path
            for value in all_values(*values, *program.compile.values())
            if isinstance(value, Object) and isinstance(value.maker, Foreign)
        }
        self.foreign = {
            path: names.claim(path.rpartition(".")[2], path.replace(".", "_"))
            for path in sorted(paths)
        }
        self.taken = (
            _GLOBALS
            | {self.params_class, *self.support.values(), *self.foreign.values()}
            | {*self.classes.values(), *(record.name for record in program.records)}
        )


class Locals:
    """The names inside one block's functions, the same in every style."""

    def __init__(self, traits: Traits, names: Globals, *, is_model: bool) -> None:
        block = traits.block
        used = [o.maker for o in traits.objects if isinstance(o.maker, Block)]
        space = Namespace(names.taken | _LOCALS)
        space.taken.update(names.functions[each] for each in used)
        space.taken.update(names.adders[each] for each in used)
        space.taken.update(SPECIAL_CALL_ARGUMENTS.intersection(block.inputs))
        if is_model and len(block.inputs) > 1:
            space.taken.add("inputs")
        declared = [parameter.name for parameter in block.parameters]
        # A model's parameters are fields of `params`, and need no name of their own.
        self.parameters = space.claim_all([] if is_model else declared)
        in_comprehensions = [
            name.id
            for node in nodes_of(*traits.values)
            if isinstance(node, ast.comprehension)
            for name in ast.walk(node.target)
            if isinstance(name, ast.Name)
        ]
        untouched = {PREVIOUS, *declared} - traits.reassigned
        variables = [name for name in block.variables if name not in untouched]
        self.variables = space.claim_all([*variables, *in_comprehensions])
        self.variables[PREVIOUS] = space.claim("x", "y", "hidden")
        self.taken = space.taken
