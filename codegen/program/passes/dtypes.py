"""Finds the arithmetic that can be written with Python's operators.

On a symbolic tensor `a + b` is `ops.add`, which promotes dtypes. In a subclass's `call`
it is the backend's own, and TensorFlow's refuses to mix them. So an operator is kept
only where its tensors have one float dtype, whatever the parameters and the policy.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping

from codegen.catalog.rules.dtypes import of_policy
from codegen.catalog.tensor import UNKNOWN
from codegen.expr.definitions import definition_of
from codegen.expr.functions import Returns, result_of
from codegen.expr.kinds import Kind, comprehension_scope, function_flags, kind_of
from codegen.expr.names import keras_function, names_in
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    Function,
    Items,
    Let,
    Mask,
    Op,
    Producer,
    Program,
    Step,
    Use,
    Value,
)
from codegen.program.passes.bodies import callers_first
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import assigned_weights

# The dtypes that a variable may have: Keras' names, or those below.
Dtypes = frozenset[str]

_NONE: Dtypes = frozenset()
_COMPUTE = frozenset({"compute"})  # The float dtype of the layer's policy.
_STORED = _COMPUTE | {
    "float32"
}  # That of its weights, if they are read without a cast.
_INTEGER = frozenset({"integer"})  # A Python int.
_NUMBER = _INTEGER | {"real"}  # A Python int or float.
_SIZE = frozenset({"size"})  # From `ops.shape`: an int, or a tensor that holds one.
_LIST = frozenset({"list"})  # A Python list or tuple.
_UNKNOWN = frozenset({"unknown"})
_INT32 = frozenset({"int32"})
_FLOATS = frozenset({"compute", "bfloat16", "float16", "float32", "float64"})
_PYTHON_TYPES = {"int": _INTEGER, "float": _NUMBER, "list": _LIST, "tuple": _LIST}

_INTEGER_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.USub, ast.UAdd)
_NATIVE_OPERATORS = (*_INTEGER_OPERATORS, ast.Div, ast.Pow)
_LOGICAL_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
# The key of a block's results, beside the labels of its inputs.
_RESULTS = "<results>"
# A pass takes a dtype through one more block. The last assumes that nothing is known.
_MAX_PASSES = 32


class DtypeAnalysis:
    """Follows dtypes through a program's blocks until they stop changing."""

    def __init__(self, program: Program) -> None:
        # The operations on tensors that have to be written as `ops` calls.
        self.promoting: set[ast.expr] = set()
        # The Python lists that meet a tensor, which symbolic ops take only as tensors.
        self.arrays: set[ast.expr] = set()
        # Of all records' fields, by name.
        self.fields: dict[str, Dtypes] = defaultdict(frozenset)
        # Of each block's inputs and results, over all its calls.
        self.passed: dict[tuple[Block, str], Dtypes] = defaultdict(frozenset)
        for field in (field for record in program.records for field in record.fields):
            self.fields[field.name] |= _of_type(field.annotation)
        # What each of the spec's functions gives.
        self.functions: dict[str, Dtypes] = {}
        for function in program.functions:
            self.functions[function.name] = _of_function(self, function)
        roots = [(each.body, each.inputs) for each in program.entry_points]
        for body, inputs in [(program.model, program.inputs), *roots]:
            for each in inputs:
                self.passed[body, each.label] = frozenset({each.dtype})
        for passes in range(1, _MAX_PASSES + 1):
            if passes == _MAX_PASSES:
                self.passed.update(dict.fromkeys(self.passed, _UNKNOWN))
            before = dict(self.passed)
            for block in callers_first(program):
                _BlockDtypes(self, block).follow()
            if self.passed == before:
                break

    def input_dtype(self, block: Block, label: str) -> str | None:
        """Return the dtype that every caller passes, if it is one and no float."""
        dtypes = self.passed[block, label]
        others = _FLOATS | _UNKNOWN | _SIZE | _NUMBER | _LIST
        return min(dtypes) if len(dtypes) == 1 and not dtypes & others else None


def draws_default_floats(call: ast.Call) -> bool:
    """Whether it draws random floats without saying of which dtype."""
    has_dtype = len(call.args) > 3 or any(k.arg == "dtype" for k in call.keywords)
    return "draws_floats" in function_flags(call) and not has_dtype


class _BlockDtypes(Analysis[Dtypes]):
    def __init__(self, whole: DtypeAnalysis, block: Block) -> None:
        super().__init__(default=_NONE, worst=_UNKNOWN)
        self._whole, self._block = whole, block
        self._kinds: Mapping[str, Kind] = block.variables
        # The variables of the enclosing comprehensions.
        self._bound: dict[str, Dtypes] = {}

    def follow(self) -> None:
        block, passed = self._block, self._whole.passed
        for parameter in block.parameters:
            self[parameter.name] = _of_type(parameter.annotation)
        for label in block.inputs:
            given = passed[block, label]
            self[label] = _autocast(given) if block.is_layer else given
        for state in block.states:
            self[state.label] = _COMPUTE
        assigned = assigned_weights(block)
        for weight in block.weights:
            is_plain = weight.arguments.keys().isdisjoint({"dtype", "autocast"})
            dtypes = _STORED if weight.label in assigned else _COMPUTE
            self[weight.label] = dtypes if is_plain else _UNKNOWN
        self[PREVIOUS] = self[block.inputs[0]]
        self.run(block.steps)
        passed[block, _RESULTS] |= _union(self[label] for label in block.outputs)

    def transfer(self, step: Step) -> None:
        match step:
            case For():
                return
            case Call() | Use():
                dtypes = self._call(step)
            case Let(name, Items()) if self._kinds[name] is Kind.VALUE:
                dtypes = _LIST
            case Mask():
                self._value(step.source)
                dtypes = self._value(step.tensor)
            case Op() | Let():
                dtypes = self._value(step.value)
            case _:
                dtypes = _UNKNOWN | _union(map(self._value, step.values))
        for name in step.assigns:
            self[name] = dtypes
        if isinstance(step, Producer) and step.target.append:
            self[step.target.append] |= dtypes

    def bind(self, loop: For) -> None:
        if loop.variables:
            for name, dtypes in self._items(loop.variables, loop.over.tree).items():
                self[name] = dtypes

    def join(self, one: Dtypes, other: Dtypes) -> Dtypes:
        return one | other

    def _items(self, target: ast.expr, over: ast.expr) -> dict[str, Dtypes]:
        """Return the dtypes of the variables in `for target in over`."""
        items = self._expression(over)
        match target, over:
            case ast.Name(name), _ if result_of(over) is Returns.INTEGERS:
                return {name: _INTEGER}
            case ast.Tuple([ast.Name(count), item]), ast.Call(
                ast.Name("enumerate"), [inner, *_]
            ):
                return {count: _INTEGER} | self._items(item, inner)
            case ast.Name(name), _ if kind_of(over, self._kinds) is Kind.TENSORS:
                return {name: items}
        return dict.fromkeys(names_in(target), _UNKNOWN)

    def _call(self, step: Call | Use) -> Dtypes:
        layer, passed = step.origin.layer, self._whole.passed
        inputs = {key: self._value(value) for key, value in step.inputs.items()}
        if isinstance(layer.maker, Block):
            policy = step.origin.dtype
            for label in filter(inputs.__contains__, layer.maker.inputs):
                passed[layer.maker, label] |= _entering(inputs[label], policy)
            return _leaving(passed[layer.maker, _RESULTS], policy)
        if not layer.arguments.keys().isdisjoint({"dtype", "autocast"}):
            return _UNKNOWN
        gets_floats = next(iter(inputs.values())) <= _FLOATS
        is_float = "keeps_dtype" in layer.flags and gets_floats
        return (
            _COMPUTE if is_float or "gives_compute_dtype" in layer.flags else _UNKNOWN
        )

    def _value(self, value: Value | None) -> Dtypes:
        if isinstance(value, Expression):
            return self._expression(value.tree)
        if isinstance(value, Items):
            return _union(map(self._value, value.items))
        return _UNKNOWN

    def _is_value(self, tree: ast.expr) -> bool:
        return kind_of(tree, self._kinds) is Kind.VALUE

    def _expression(self, tree: ast.expr) -> Dtypes:
        match tree:
            case ast.Name(name):
                return self._bound.get(name, self[name])
            case ast.Constant(value):
                return _PYTHON_TYPES.get(type(value).__name__, _UNKNOWN)
            case ast.Attribute(_, "shape"):
                return _LIST
            case ast.Attribute(_, field):
                return self._whole.fields.get(field, _UNKNOWN)
            case ast.Subscript(ast.Attribute(_, "shape"), index):
                return _UNKNOWN if isinstance(index, ast.Slice) else _INTEGER
            case ast.BinOp(left, operator, right):
                return self._operation(tree, operator, [left, right])
            case ast.UnaryOp(operator, operand):
                return self._operation(tree, operator, [operand])
            case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
                return self._comprehension(item, clauses)
        parts = {part: self._expression(part) for part in _parts(tree)}
        if isinstance(tree, ast.Call):
            return self._function(tree, parts)
        if isinstance(tree, ast.IfExp):
            return parts[tree.body] | parts[tree.orelse]
        if self._is_value(tree):
            return _LIST if isinstance(tree, ast.List | ast.Tuple) else _UNKNOWN
        if isinstance(tree, ast.Subscript):
            return parts[tree.value]
        return _union(parts.values())

    def _comprehension(
        self, item: ast.expr, clauses: list[ast.comprehension]
    ) -> Dtypes:
        outside = self._kinds, self._bound
        self._kinds = comprehension_scope(clauses, self._kinds)
        for clause in clauses:
            self._bound = self._bound | self._items(clause.target, clause.iter)
        items = self._expression(item)
        are_values = self._is_value(item)
        self._kinds, self._bound = outside
        return _LIST if are_values else items

    def _operation(
        self, tree: ast.expr, operator: ast.AST, operands: list[ast.expr]
    ) -> Dtypes:
        parts = {operand: self._expression(operand) for operand in operands}
        dtypes, kind = _union(parts.values()), kind_of(tree, self._kinds)
        if kind is Kind.VALUE:
            if dtypes <= _INTEGER and not isinstance(operator, ast.Div | ast.Pow):
                return _INTEGER
            return _NUMBER if dtypes <= _NUMBER else _UNKNOWN
        if kind is Kind.TENSORS:
            return dtypes
        tensors = self._tensors(parts)
        # `ops.multiply` would turn a size into an array, which JAX refuses as a shape.
        if tensors <= _SIZE:
            return tensors
        is_integer = dtypes <= _INT32 | _INTEGER | _SIZE
        if is_integer and isinstance(operator, _INTEGER_OPERATORS):
            return _INT32
        # With a number, or with itself, a tensor may have any float dtype.
        is_one_tensor = len({ast.dump(p) for p in parts if not self._is_value(p)}) == 1
        is_one_float = tensors <= _FLOATS and (len(tensors) == 1 or is_one_tensor)
        is_alike = is_one_float and dtypes <= tensors | _NUMBER
        if is_alike and isinstance(operator, _NATIVE_OPERATORS):
            return tensors
        self._whole.promoting.add(tree)
        self._note_arrays(parts)
        is_logical = isinstance(operator, _LOGICAL_OPERATORS)
        return frozenset({"bool"}) if is_logical else _promoted(parts.values())

    def _tensors(self, parts: dict[ast.expr, Dtypes]) -> Dtypes:
        return _union(parts[part] for part in parts if not self._is_value(part))

    def _note_arrays(self, parts: dict[ast.expr, Dtypes]) -> None:
        self._whole.arrays.update(
            part for part in parts if parts[part] >= _LIST and self._is_value(part)
        )

    def _function(self, call: ast.Call, parts: dict[ast.expr, Dtypes]) -> Dtypes:
        if definition := definition_of(call):
            return self._whole.functions[definition.name]
        flags, tensors = function_flags(call), self._tensors(parts)
        if "compares" in flags or "promotes" in flags:
            self._note_arrays(parts)
        if "compares" in flags:
            return frozenset({"bool"})
        if "promotes" in flags:
            has_condition = keras_function(call.func) == ("op", "where")
            return _promoted([*parts.values()][has_condition:])
        if "picks_items" in flags and call.args:
            return parts[call.args[0]] if parts[call.args[0]] <= _FLOATS else _UNKNOWN
        if draws_default_floats(call):
            return _COMPUTE
        if dtype := _written_dtype(call):
            return dtype
        if "keeps_dtype" in flags:
            operands = tensors - _SIZE - _NUMBER - _LIST
            return _promoted([operands]) if tensors else _NONE
        match keras_function(call.func) or result_of(call):
            case "op", "shape":
                return _SIZE
            case "op", "arange" if _union(parts.values()) <= _INTEGER | _SIZE:
                return _INT32
            case Returns.SAME_ITEMS:
                return tensors or _UNKNOWN
            case Returns.ITEM if _union(parts.values()) <= _NUMBER:
                return _NUMBER
            case Returns.NUMBER | Returns.LENGTH:
                return _NUMBER
        return _UNKNOWN


def _of_function(whole: DtypeAnalysis, function: Function) -> Dtypes:
    """Follow a function as a block whose one step is a `let`."""
    name, parameters, place = function.name, function.parameters, function.place
    steps: list[Step] = [Let(_RESULTS, function.value, place)]
    variables = {_RESULTS: Kind.VALUE}
    body = Block(
        name,
        None,
        parameters,
        [PREVIOUS],
        [],
        steps,
        [_RESULTS],
        variables,
        False,
        place,
    )
    _BlockDtypes(whole, body).follow()
    return whole.passed.pop((body, _RESULTS))


def _entering(dtypes: Dtypes, policy: Expression | None) -> Dtypes:
    """Return what a block gets of its caller's tensors, under the call's `dtype`."""
    match policy:
        case None:
            return dtypes
        case Expression(ast.Constant(str())):
            return _autocast(dtypes)
    return dtypes | _autocast(dtypes)


def _leaving(dtypes: Dtypes, policy: Expression | None) -> Dtypes:
    """Return a block's results as its caller sees them, who has another policy."""
    if policy is None or not dtypes >= _COMPUTE:
        return dtypes
    written = policy.tree.value if isinstance(policy.tree, ast.Constant) else UNKNOWN
    own, _ = of_policy(written or UNKNOWN)
    return dtypes - _COMPUTE | ({own} if own else _UNKNOWN)


def _written_dtype(call: ast.Call) -> Dtypes | None:
    """Return the dtype that a call asks for, if it asks for one."""
    written = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    if keras_function(call.func) == ("op", "cast"):
        written += call.args[1:]
    match written:
        case [ast.Constant(str(dtype))]:
            return frozenset({dtype})
    return _UNKNOWN if written else None


def _promoted(operands: Iterable[Dtypes]) -> Dtypes:
    """Return what Keras may promote the operands to, where that is sure to be a float."""
    operands = list(operands)
    dtypes = _union(operands)
    has_float = any(each <= _FLOATS for each in operands)
    if not has_float or not dtypes <= _FLOATS | _NUMBER | _SIZE | _INT32 | {"bool"}:
        return _UNKNOWN
    floats = dtypes & _FLOATS
    # float16 and bfloat16 give float32.
    return floats | {"float32"} if len(floats) > 1 else floats


def _union(dtypes: Iterable[Dtypes]) -> Dtypes:
    return _NONE.union(*dtypes)


def _parts(tree: ast.expr) -> list[ast.expr]:
    if isinstance(tree, ast.Call):
        return [*tree.args, *(keyword.value for keyword in tree.keywords)]
    return [part for part in ast.iter_child_nodes(tree) if isinstance(part, ast.expr)]


def _autocast(dtypes: Dtypes) -> Dtypes:
    return dtypes - _FLOATS | _COMPUTE if dtypes & _FLOATS else dtypes


def _of_type(annotation: ast.expr) -> Dtypes:
    match annotation:
        case ast.BinOp(left, _, right):
            return _of_type(left) | _of_type(right)
        case ast.Constant(None):  # No arithmetic takes it.
            return _NONE
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return _PYTHON_TYPES.get(name, _UNKNOWN)
    return _UNKNOWN
