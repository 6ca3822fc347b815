"""Finds the arithmetic that can be written with Python's operators.

On a symbolic tensor `a + b` is `ops.add`, which promotes dtypes. In a subclass's `call`
it is the backend's own, and TensorFlow's refuses to mix them. So an operator is kept
only where its operands have one float dtype whatever the parameters and the policy.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from codegen.catalog.signature import Signature
from codegen.expr.functions import Returns, result_of
from codegen.expr.kinds import Kind, comprehension_scope, kind_of
from codegen.expr.names import keras_function, names_in
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Items,
    Let,
    Loss,
    Op,
    Program,
    Step,
    Target,
    Use,
    Value,
)
from codegen.render.python import syntax as py

# The dtypes that a variable may have: Keras' names, or one of those below.
Dtypes = frozenset[str]
Variables = dict[str, Dtypes]

COMPUTE = frozenset({"compute"})  # The float dtype of the layer's policy.
INTEGER = frozenset({"integer"})  # A Python int.
NUMBER = INTEGER | {"real"}  # A Python int or float.
SIZE = frozenset({"size"})  # From `ops.shape`: an int, or a backend's stand-in for one.
LIST = frozenset({"list"})  # A Python list or tuple.
UNKNOWN = frozenset({"unknown"})
_NONE: Dtypes = frozenset()
_PYTHON_TYPES = {"int": INTEGER, "float": NUMBER, "list": LIST, "tuple": LIST}
_INT32 = frozenset({"int32"})
_FLOATS = frozenset({"compute", "bfloat16", "float16", "float32", "float64"})

_WHOLE_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.USub, ast.UAdd)
_NATIVE_OPERATORS = (*_WHOLE_OPERATORS, ast.Div, ast.Pow)
_FLOAT_MAKERS = re.compile(
    r"(Einsum)?Dense|(Depthwise|Separable)?Conv\dD(Transpose)?|(Reversible)?Embedding"
    r"|(Batch|Layer|Group|RMS)Normalization|MultiHeadAttention|LSTM|GRU|SimpleRNN"
)
_FLOAT_KEEPERS = re.compile(
    r".*(Pooling|Padding|Cropping)\dD|.*Dropout.*|.*ELU|.*ReLU|Activation|Softmax"
    r"|Add|Average|Concatenate|Multiply|Subtract|Flatten|Permute|Reshape"
)
_DTYPE_KEEPING_OPS = re.compile(
    r"abs|broadcast_to|concatenate|cos|einsum|exp|expand_dims|flip|gelu|log|max|mean"
    r"|min|pad|relu|reshape|roll|rsqrt|sigmoid|silu|sin|softmax|softplus|split|sqrt"
    r"|square|squeeze|stack|std|sum|swapaxes|tanh|tile|transpose|unstack|var"
)
# A list of numbers among their operands would make the result float32.
_PROMOTING_OPS = ("add", "clip", "matmul", "maximum", "minimum", "multiply", "subtract")
_OTHER_BINARY_OPS = ("divide", "mod", "power", "true_divide", "where")
FLOAT_DISTRIBUTIONS = frozenset({"normal", "truncated_normal", "uniform"})


class DtypeAnalysis:
    """Follows dtypes through a program until they stop changing."""

    def __init__(self, program: Program) -> None:
        # The operations on tensors that have to be spelled as `ops` calls.
        self.promoting: set[ast.expr] = set()
        # The Python lists that meet a tensor, which symbolic ops take only as tensors.
        self.arrays: set[ast.expr] = set()
        # What each block's inputs and its "return" may be; what each loop leaves.
        self._facts: dict[tuple[Block, str], Dtypes] = defaultdict(frozenset)
        self._carried: dict[For, Variables] = {}
        self._kinds: Mapping[str, Kind] = {}
        self._fields: Variables = {}
        for field in (field for record in program.records for field in record.fields):
            _join(self._fields, {field.name: _of_type(field.annotation)})
        for each in program.inputs:
            self._facts[program.model, each.label] = frozenset({each.dtype})
        self._settled = False
        while not self._settled:
            self._settled = True
            for block in [program.model, *reversed(program.blocks)]:
                self._block(block)

    def input_dtype(self, block: Block, label: str) -> str | None:
        """Return the dtype that every caller passes, if it is one and no float."""
        dtypes = self._facts[block, label]
        if len(dtypes) == 1 and not dtypes & (_FLOATS | UNKNOWN | SIZE | NUMBER | LIST):
            return min(dtypes)
        return None

    def _learn(self, block: Block, name: str, dtypes: Dtypes) -> None:
        if not dtypes <= self._facts[block, name]:
            self._facts[block, name] |= dtypes
            self._settled = False

    def _block(self, block: Block) -> None:
        self._kinds = block.variables
        variables = {p.name: _of_type(p.annotation) for p in block.parameters}
        for label in block.inputs:
            given = self._facts[block, label]
            variables[label] = _autocast(given) if block.is_layer else given
        for weight in block.weights:
            is_plain = weight.arguments.keys().isdisjoint({"dtype", "autocast"})
            variables[weight.label] = COMPUTE if is_plain else UNKNOWN
        variables[PREVIOUS] = variables[block.inputs[0]]
        self._steps(block.steps, variables)
        for label in block.outputs:
            self._learn(block, "return", variables.get(label, _NONE))

    def _steps(self, steps: list[Step], variables: Variables) -> None:
        for step in steps:
            match step:
                case Call() | Use():
                    self._bind(step.target, self._call(step, variables), variables)
                case Op():
                    self._bind(
                        step.target, self._value(step.value, variables), variables
                    )
                case Let():
                    dtypes = self._value(step.value, variables)
                    is_list = isinstance(step.value, Items)
                    is_value = self._kinds[step.name] is Kind.VALUE
                    variables[step.name] = LIST if is_value and is_list else dtypes
                case Loss():
                    self._value(step.value, variables)
                case If():
                    otherwise = dict(variables)
                    self._steps(step.then, variables)
                    self._steps(step.otherwise, otherwise)
                    _join(variables, otherwise)
                case For():
                    self._loop(step, variables)

    def _loop(self, loop: For, variables: Variables) -> None:
        carried = self._carried.setdefault(loop, {})
        _join(variables, carried)
        inside = dict(variables)
        if loop.variables:
            inside |= self._loop_variables(loop.variables, loop.over.tree, variables)
        self._steps(loop.body, inside)
        _join(variables, inside)
        if variables != carried:
            self._carried[loop], self._settled = dict(variables), False

    def _loop_variables(
        self, target: ast.expr, over: ast.expr, variables: Variables
    ) -> Variables:
        items = self._expression(over, variables)
        match target, over:
            case ast.Name(name), _ if result_of(over) is Returns.INTEGERS:
                return {name: INTEGER}
            case ast.Name(name), _ if kind_of(over, self._kinds) is Kind.TENSORS:
                return {name: items}
        return dict.fromkeys(names_in(target), UNKNOWN)

    def _bind(self, target: Target, dtypes: Dtypes, variables: Variables) -> None:
        variables.update(dict.fromkeys((PREVIOUS, *target.labels), dtypes))
        if target.append:
            _join(variables, {target.append: dtypes})

    def _call(self, step: Call | Use, variables: Variables) -> Dtypes:
        layer = step.origin.layer
        inputs = {key: self._value(v, variables) for key, v in step.inputs.items()}
        if isinstance(layer.maker, Block):
            for label in layer.maker.inputs:
                self._learn(layer.maker, label, inputs[label])
            return self._facts[layer.maker, "return"]
        if isinstance(layer.maker, Signature) and "dtype" not in layer.arguments:
            first = _autocast(next(iter(inputs.values())))
            if _FLOAT_MAKERS.fullmatch(layer.maker.name):
                return COMPUTE
            if first <= COMPUTE and _FLOAT_KEEPERS.fullmatch(layer.maker.name):
                return COMPUTE
        return UNKNOWN

    def _value(self, value: Value, variables: Variables) -> Dtypes:
        if isinstance(value, Expression):
            return self._expression(value.tree, variables)
        if isinstance(value, Items):
            return _NONE.union(*(self._value(each, variables) for each in value.items))
        return UNKNOWN

    def _expression(self, tree: ast.expr, variables: Variables) -> Dtypes:
        match tree:
            case ast.Name(name):
                return variables.get(name, _NONE)
            case ast.Constant(value):
                return _PYTHON_TYPES.get(type(value).__name__, UNKNOWN)
            case ast.Attribute(_, field):
                return LIST if field == "shape" else self._fields.get(field, UNKNOWN)
            case ast.Subscript(ast.Attribute(_, "shape"), index):
                return UNKNOWN if isinstance(index, ast.Slice) else INTEGER
            case ast.BinOp(left, operator, right):
                return self._operation(tree, operator, [left, right], variables)
            case ast.UnaryOp(operator, operand):
                return self._operation(tree, operator, [operand], variables)
            case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
                return self._comprehension(item, clauses, variables)
        parts = {part: self._expression(part, variables) for part in _parts(tree)}
        if isinstance(tree, ast.Call):
            return self._function(tree, parts)
        if kind_of(tree, self._kinds) is Kind.VALUE:
            return LIST if isinstance(tree, ast.List | ast.Tuple) else UNKNOWN
        if isinstance(tree, ast.Subscript):
            return parts[tree.value]
        if isinstance(tree, ast.IfExp):
            return parts[tree.body] | parts[tree.orelse]
        return _NONE.union(*parts.values())

    def _comprehension(
        self, item: ast.expr, clauses: list[ast.comprehension], variables: Variables
    ) -> Dtypes:
        outside, inside = self._kinds, dict(variables)
        self._kinds = comprehension_scope(clauses, outside)
        for clause in clauses:
            inside |= self._loop_variables(clause.target, clause.iter, inside)
        items = self._expression(item, inside)
        are_values = kind_of(item, self._kinds) is Kind.VALUE
        self._kinds = outside
        return LIST if are_values else items

    def _operation(
        self,
        tree: ast.expr,
        operator: ast.AST,
        operands: list[ast.expr],
        variables: Variables,
    ) -> Dtypes:
        each = [self._expression(operand, variables) for operand in operands]
        dtypes, kind = _NONE.union(*each), kind_of(tree, self._kinds)
        if kind is Kind.VALUE:
            is_whole = dtypes <= INTEGER and not isinstance(operator, ast.Div | ast.Pow)
            return INTEGER if is_whole else NUMBER if dtypes <= NUMBER else UNKNOWN
        if kind is Kind.TENSORS:
            return dtypes
        tensors = _NONE.union(
            *(
                found
                for operand, found in zip(operands, each, strict=True)
                if kind_of(operand, self._kinds) is not Kind.VALUE
            )
        )
        # `ops.multiply` would turn a size into an array, which JAX takes for no shape.
        if tensors <= SIZE:
            return tensors
        if dtypes <= _INT32 | INTEGER | SIZE and isinstance(operator, _WHOLE_OPERATORS):
            return _INT32
        is_float = len(tensors) == 1 and tensors <= _FLOATS
        if is_float and dtypes <= tensors | NUMBER:
            if not isinstance(operator, _NATIVE_OPERATORS):
                self.promoting.add(tree)
            return tensors
        self.promoting.add(tree)
        self._note_arrays(zip(operands, each, strict=True))
        return UNKNOWN

    def _note_arrays(self, operands: Iterable[tuple[ast.expr, Dtypes]]) -> None:
        self.arrays.update(
            operand
            for operand, dtypes in operands
            if dtypes >= LIST and kind_of(operand, self._kinds) is Kind.VALUE
        )

    def _function(self, call: ast.Call, parts: dict[ast.expr, Dtypes]) -> Dtypes:
        family, name = keras_function(call.func) or ("python", py.source(call.func))
        tensors = _NONE.union(
            *(
                dtypes
                for part, dtypes in parts.items()
                if kind_of(part, self._kinds) is not Kind.VALUE
            )
        )
        match family, name, list(parts):
            case "op", "shape", _:
                return SIZE
            case "op", "arange", _ if _NONE.union(*parts.values()) <= INTEGER | SIZE:
                return _INT32
            case "op", "cast", [_, ast.Constant(str(dtype))]:
                return frozenset({dtype})
            case "op", "equal" | "not_equal" | "less" | "greater", _:
                self._note_arrays(parts.items())
                return frozenset({"bool"})
            case "op", "take" | "take_along_axis", [source, *_]:
                return parts[source] if parts[source] <= _FLOATS else UNKNOWN
            case "op", _, _ if name in _PROMOTING_OPS:
                self._note_arrays(parts.items())
                operands = _NONE.union(*parts.values()) - NUMBER
                return (
                    operands if len(operands) < 2 and operands <= _FLOATS else UNKNOWN
                )
            case "op", _, _ if name in _OTHER_BINARY_OPS:
                self._note_arrays(parts.items())
            case "op", _, _ if _DTYPE_KEEPING_OPS.fullmatch(name):
                operands = tensors - SIZE - NUMBER - LIST
                return operands if operands <= _FLOATS else UNKNOWN
            case "random", _, _ if name in FLOAT_DISTRIBUTIONS:
                return UNKNOWN if names_its_dtype(call) else COMPUTE
            case "python", _, _ if result_of(call) is Returns.SAME_ITEMS:
                return tensors or UNKNOWN
            case "python", _, _ if result_of(call) in (Returns.NUMBER, Returns.LENGTH):
                return NUMBER
        return UNKNOWN


def names_its_dtype(draw: ast.Call) -> bool:
    """Whether a call of one of `FLOAT_DISTRIBUTIONS` has its fourth argument."""
    return len(draw.args) > 3 or any(k.arg == "dtype" for k in draw.keywords)


def _parts(tree: ast.expr) -> list[ast.expr]:
    if isinstance(tree, ast.Call):
        return [*tree.args, *(keyword.value for keyword in tree.keywords)]
    return [part for part in ast.iter_child_nodes(tree) if isinstance(part, ast.expr)]


def _autocast(dtypes: Dtypes) -> Dtypes:
    return dtypes - _FLOATS | COMPUTE if dtypes & _FLOATS else dtypes


def _join(variables: Variables, others: Variables) -> None:
    for name, dtypes in others.items():
        variables[name] = variables.get(name, _NONE) | dtypes


def _of_type(annotation: ast.expr) -> Dtypes:
    if isinstance(annotation, ast.BinOp):
        return _of_type(annotation.left) | _of_type(annotation.right)
    plain = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return _PYTHON_TYPES.get(py.source(plain), UNKNOWN)
