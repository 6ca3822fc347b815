"""The limits on what is read and computed. Each is far above real use.

The docs list them all, in the sections called Limits.
"""

from typing import Any

from codegen.findings import Finding, FindingsError

# Spec files
MAX_FILE_BYTES = 2_000_000
# Keys count too, and an alias counts as everything that it stands for.
MAX_VALUES = 100_000
# A long text counts as one more value for each this many characters.
CHARACTERS_PER_VALUE = 50
MAX_VALUE_DEPTH = 64
MAX_NUMBER_DIGITS = 300
MAX_STRUCTURE_MISTAKES = 1_000
MAX_MEANING_MISTAKES = 500

# Steps
MAX_WRITTEN_STEPS = 20_000
# Over all rounds and block calls.
MAX_STEPS_RUN = 25_000
# Running a step takes about as long as handling this many list items.
ITEMS_PER_STEP = 20
# The steps with fixed names among which one `use` may choose.
MAX_USE_CHOICES = 16
MAX_ENTRY_POINTS = 50
MAX_LOOP_ROUNDS = 10_000
MAX_LOOP_DEPTH = 16
# Loops and conditions inside one another, in one block.
MAX_STEP_DEPTH = 24
# Blocks that call blocks, and likewise types and functions.
MAX_DEFINITION_DEPTH = 32
# Loops, conditions and block calls inside one another, over the whole model.
MAX_RUN_DEPTH = 80

# Imports and variants
MAX_IMPORTS = 200
MAX_IMPORT_DEPTH = 32
# Over all of a file's rules: 1 for each step searched, and for each match
# `REBIND_MATCH_WORK` plus the size of the rule.
MAX_REBIND_WORK = 600_000
REBIND_MATCH_WORK = 100
# The size and depth of what `old` stands for, over all of a file's rules.
MAX_OLD_WORK = 300_000
MAX_OLD_DEPTH = 16

# Expressions
MAX_EXPRESSION_LENGTH = 4_000
MAX_EXPRESSION_DEPTH = 50
# Of a type with its aliases written out.
MAX_TYPE_LENGTH = 500
# In one evaluation of one expression.
MAX_TENSOR_OPERATIONS = 10_000
MAX_INTEGER_BITS = 1_024
# In one text, list or range, counting the items of inner lists.
MAX_ITEMS = 100_000
# Operations of one evaluator, over all of its expressions.
MAX_WORK = 1_500_000

# Sweeps
MAX_CANDIDATES = 10_000

# LiteRT Micro
# Planning their memory takes quadratic time.
MAX_MICRO_OPERATORS = 3_000

# Imported models
MAX_CONFIG_BYTES = 64 * 2**20
MAX_CONFIG_VALUES = 1_000_000
MAX_CONFIG_DEPTH = 100
# With nested models opened.
MAX_LAYER_CALLS = 50_000
MAX_LAYER_RESULTS = 10_000
# Weights may unpack to this many times their file's size, plus the allowance.
MAX_WEIGHT_EXPANSION = 100
WEIGHT_ALLOWANCE_BYTES = 64 * 2**20
MAX_FOLDED_LAYERS = 100
# Each block costs one pass over the model, so this keeps folding linear.
MAX_FOLDED_BLOCKS = 24


def check_count(findings: list[Finding]) -> None:
    """Stop at too many mistakes, since each one costs a search for a suggestion."""
    if len(findings) > MAX_STRUCTURE_MISTAKES:
        message = f"stopped after {MAX_STRUCTURE_MISTAKES:,} mistakes"
        raise FindingsError(Finding(message, findings[-1].place))


def weight_of(scalar: Any) -> int:
    """Return how many values a scalar counts as."""
    return 1 + (len(scalar) // CHARACTERS_PER_VALUE if isinstance(scalar, str) else 0)
