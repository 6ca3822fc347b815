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
from codegen.expr.kinds import (
    Kind,
    arguments_of,
    comprehension_scope,
    function_flags,
    kind_of,
    named_arguments,
)
from codegen.expr.names import dotted_name, keras_function, names_in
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
    Target,
    Use,
    Value,
    all_steps,
)
from codegen.program.passes.bodies import blocks_in, callers_first
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import assigned_weights

# The dtypes that a variable may have: Keras' names, or those below.
Dtypes = frozenset[str]

_NONE: Dtypes = frozenset()
_COMPUTE = frozenset({"compute"})  # The float dtype of the layer's policy.
_STORED = _COMPUTE | {"float32"}  # That of its weights, if no cast precedes a read.
_FLOATX = frozenset({"floatx"})  # Keras' default, which a user may set.
_INTEGER = frozenset({"integer"})  # A Python int.
_NUMBER = _INTEGER | {"real"}  # A Python int or float.
_SIZE = frozenset({"size"})  # From `ops.shape`: an int, or a tensor that holds one.
_LIST = frozenset({"list"})  # A Python list or tuple.
_UNKNOWN = frozenset({"unknown"})
_INT32 = frozenset({"int32"})
_FLOATS = _COMPUTE | _FLOATX | {"bfloat16", "float16", "float32", "float64"}
_BOOL = frozenset({"bool"})
_PYTHON_TYPES = {"int": _INTEGER, "float": _NUMBER, "list": _LIST, "tuple": _LIST}

_RING_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.USub, ast.UAdd)
_INTEGER_OPERATORS = (*_RING_OPERATORS, ast.FloorDiv, ast.Mod)
_NATIVE_OPERATORS = (*_RING_OPERATORS, ast.Div, ast.Pow)
_LOGICAL_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
# The functions that give a Python int, whatever number they are given.
_WHOLE = ("ceil", "floor", "int", "len")
# A pass takes a dtype through one more block. The last assumes that nothing is known.
_MAX_PASSES = 32


class DtypeAnalysis:
    """Follows dtypes through a program's blocks until they stop changing."""

    def __init__(self, program: Program) -> None:
        # The operations on tensors that have to be written as `ops` calls.
        self.promoting: set[ast.expr] = set()
        # The Python lists that meet a tensor, which symbolic ops take only as tensors.
        self.arrays: set[ast.expr] = set()
        # The compared values that are sure to be Python ints.
        self.integers: set[ast.expr] = set()
        # Of all records' fields, by name.
        self.fields: dict[str, Dtypes] = defaultdict(frozenset)
        # Of each block's inputs, by label, and results, by position, over all its calls.
        self.passed: dict[tuple[Block, str | int], Dtypes] = defaultdict(frozenset)
        # For a block that is only ever called with one `dtype`, that policy.
        self.policies = _fixed_policies(program)
        for block in _wrapped_blocks(program):
            self.passed[block, block.inputs[0]] = _COMPUTE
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

    def gives_int(self, function: Function) -> bool:
        return self.functions[function.name] == _INTEGER


def _calls(block: Block) -> list[Call]:
    return [step for step in all_steps(block.steps) if isinstance(step, Call)]


def _wrapped_blocks(program: Program) -> set[Block]:
    """Return the blocks that stand among a layer's arguments."""
    layers = (call.layer for each in callers_first(program) for call in _calls(each))
    arguments = (v for x in layers for v in (x.first, *x.arguments.values()))
    return set(blocks_in(arguments))


def _fixed_policies(program: Program) -> dict[Block, str]:
    given: dict[Block, set[str | None]] = defaultdict(set)
    given.update((block, {None}) for block in _wrapped_blocks(program))
    for block in callers_first(program):
        for call in _calls(block):
            match call.layer.maker, call.dtype:
                case Block() as inner, Expression(ast.Constant(str(policy))):
                    given[inner].add(policy if of_policy(policy)[0] else None)
                case Block() as inner, dtype:
                    given[inner] |= {None} if dtype else given[block] or {None}
    only = {block: each.pop() for block, each in given.items() if len(each) == 1}
    return {block: policy for block, policy in only.items() if policy}


def draws_default_floats(call: ast.Call) -> bool:
    """Whether it draws random floats without saying of which dtype."""
    has_dtype = "dtype" in named_arguments(call)
    return "draws_floats" in function_flags(call) and not has_dtype


class _BlockDtypes(Analysis[Dtypes]):
    def __init__(self, whole: DtypeAnalysis, block: Block) -> None:
        super().__init__(default=_NONE, worst=_UNKNOWN)
        self._whole, self._block = whole, block
        self._kinds: Mapping[str, Kind] = block.variables
        # The variables of the enclosing comprehensions.
        self._bound: dict[str, Dtypes] = {}
        self._compute, self._stored = _COMPUTE, _STORED
        if policy := whole.policies.get(block):
            self._compute, self._stored = (
                frozenset({str(x)}) for x in of_policy(policy)
            )

    def follow(self) -> None:
        block, passed = self._block, self._whole.passed
        for parameter in block.parameters:
            self[parameter.name] = _of_type(parameter.annotation)
        for label in block.inputs:
            given = passed[block, label]
            self[label] = _autocast(given, self._compute) if block.is_layer else given
        for state in block.states:
            self[state.label] = self._compute
        assigned = assigned_weights(block)
        for weight in block.weights:
            is_plain = weight.arguments.keys().isdisjoint({"dtype", "autocast"})
            dtypes = self._stored if weight.label in assigned else self._compute
            self[weight.label] = dtypes if is_plain else _UNKNOWN
        self[PREVIOUS] = self[block.inputs[0]]
        self.run(block.steps)
        for position, label in enumerate(block.outputs):
            passed[block, position] |= self[label]

    def transfer(self, step: Step) -> None:
        results: list[Dtypes] = []
        match step:
            case For():
                return
            case Call() | Use():
                dtypes = _union(results := self._call(step))
            case Op(value, Target([_, _, *_])) if results := self._results(value.tree):
                dtypes = _union(results)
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
        if isinstance(step, Producer) and len(step.target.labels) == len(results) > 1:
            for name, each in zip(step.assigns, [results[0], *results], strict=True):
                self[name] = each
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

    def _results(self, tree: ast.expr) -> list[Dtypes]:
        """Return the dtypes of each of several results, where they may differ."""
        match tree:
            case ast.List(items) | ast.Tuple(items) if not any(
                kind_of(item, self._kinds) is Kind.TENSORS for item in items
            ):
                return list(map(self._expression, items))
            case ast.Call(_, [first, *_]) if "gives_indices" in function_flags(tree):
                self._expression(tree)
                return [_promoted([self._expression(first)]), _INT32]
        return []

    def _call(self, step: Call | Use) -> list[Dtypes]:
        layer, passed = step.origin.layer, self._whole.passed
        inputs = {key: self._value(value) for key, value in step.inputs.items()}
        if isinstance(layer.maker, Block):
            policy = step.origin.dtype
            for label in filter(inputs.__contains__, layer.maker.inputs):
                passed[layer.maker, label] |= self._entering(inputs[label], step.origin)
            results = (passed[layer.maker, n] for n in range(len(layer.maker.outputs)))
            return [self._leaving(each, policy) for each in results]
        if not layer.arguments.keys().isdisjoint({"dtype", "autocast"}):
            return [_UNKNOWN]
        gets_floats = next(iter(inputs.values())) <= _FLOATS
        is_float = "keeps_dtype" in layer.flags and gets_floats
        is_known = is_float or "gives_compute_dtype" in layer.flags
        return [self._compute if is_known else _UNKNOWN]

    def _entering(self, dtypes: Dtypes, call: Call) -> Dtypes:
        """Return what a block gets of its caller's tensors, under the call's `dtype`."""
        match call.dtype:
            case None:
                return dtypes
            case Expression(ast.Constant(str(policy))):
                is_fixed = call.layer.maker in self._whole.policies
                own = frozenset({str(of_policy(policy)[0])})
                return _autocast(dtypes, own if is_fixed else _COMPUTE)
        return dtypes | _autocast(dtypes, _COMPUTE)

    def _leaving(self, dtypes: Dtypes, policy: Expression | None) -> Dtypes:
        """Return a block's results as its caller sees them, who may have another policy."""
        if not dtypes >= _COMPUTE:
            return dtypes
        if policy is None:
            return dtypes - _COMPUTE | self._compute
        written = (
            policy.tree.value if isinstance(policy.tree, ast.Constant) else UNKNOWN
        )
        own, _ = of_policy(written or UNKNOWN)
        return dtypes - _COMPUTE | ({own} if own else _UNKNOWN)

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
            case ast.Attribute(owner, "mask") if not self._is_value(owner):
                return _BOOL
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
        if isinstance(tree, ast.Compare):
            self._whole.integers.difference_update(parts)
            self._whole.integers.update(p for p in parts if parts[p] == _INTEGER)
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
        return _BOOL if is_logical else _promoted(parts.values())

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
        if not {"compares", "promotes", "picks_items"}.isdisjoint(flags):
            self._note_arrays(parts)
        if "compares" in flags:
            return _BOOL
        if "promotes" in flags:
            has_condition = keras_function(call.func) == ("op", "where")
            return _promoted([*parts.values()][has_condition:])
        if "picks_items" in flags and call.args:
            return parts[call.args[0]] if parts[call.args[0]] <= _FLOATS else _UNKNOWN
        if draws_default_floats(call):
            return self._compute
        if dtype := self._written_dtype(call):
            return dtype
        if "gives_indices" in flags and "returns_list" not in flags:
            return _INT32
        if "gives_default_floats" in flags:
            return _FLOATX
        if "keeps_integers" in flags and tensors - _SIZE - _NUMBER - _LIST == _INT32:
            return _INT32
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
            case _ if dotted_name(call.func) in _WHOLE and self._is_value(call):
                return _INTEGER
            case Returns.ITEM if _union(parts.values()) == _INTEGER:
                return _INTEGER
            case Returns.ITEM if _union(parts.values()) <= _NUMBER:
                return _NUMBER
            case Returns.NUMBER | Returns.LENGTH:
                return _NUMBER
        return _UNKNOWN

    def _written_dtype(self, call: ast.Call) -> Dtypes | None:
        """Return the dtype that a call asks for, if it asks for one."""
        match named_arguments(call).get("dtype"):
            case None:
                return None
            case ast.Constant(str(dtype)):
                return frozenset({dtype})
            case ast.Call(callee, [like]) if keras_function(callee) == ("op", "dtype"):
                return self._expression(like)
        return _UNKNOWN


def function_body(function: Function) -> Block:
    """Return a block with the function's parameters, whose one step is its value."""
    name, place, parameters = function.name, function.place, function.parameters
    variables = {PREVIOUS: Kind.VALUE} | {each.name: Kind.VALUE for each in parameters}
    steps: list[Step] = [Let(PREVIOUS, function.value, place)]
    text, ends = function.description, [PREVIOUS]
    return Block(name, text, parameters, ends, [], steps, ends, variables, False, place)


def _of_function(whole: DtypeAnalysis, function: Function) -> Dtypes:
    body = function_body(function)
    _BlockDtypes(whole, body).follow()
    return whole.passed.pop((body, 0))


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
        return arguments_of(tree)
    return [part for part in ast.iter_child_nodes(tree) if isinstance(part, ast.expr)]


def _autocast(dtypes: Dtypes, compute: Dtypes) -> Dtypes:
    return dtypes - _FLOATS | compute if dtypes & _FLOATS else dtypes


def _of_type(annotation: ast.expr) -> Dtypes:
    match annotation:
        case ast.BinOp(left, _, right):
            return _of_type(left) | _of_type(right)
        case ast.Constant(None):  # No arithmetic takes it.
            return _NONE
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return _PYTHON_TYPES.get(name, _UNKNOWN)
    return _UNKNOWN
