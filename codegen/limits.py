"""How large a spec, and what it computes, may be. Each is far above real use."""

from typing import Any

from codegen.findings import Finding, FindingsError

# Reading
MAX_FILE_BYTES = 2_000_000
MAX_NESTING = 64
# Keys too, and with every alias counted as all that it stands for.
MAX_VALUES = 100_000
MAX_NUMBER_DIGITS = 300
# In a count of values or items, a long text is one more for each stretch of this length.
CHARACTERS_PER_VALUE = 50
MAX_FINDINGS = 1_000

# Steps
MAX_STEPS = 20_000
MAX_STEP_NESTING = 24

# Imports and variants
MAX_IMPORTS = 200
MAX_IMPORT_DEPTH = 32
# Over all of a file's rules: 1 for each step looked at, and for each match 100
# and the values that it gets.
MAX_REBIND_WORK = 600_000
REBIND_MATCH_WORK = 100
# Of the values that `old` stands for, over all of a file's rules.
MAX_OLD_WORK = 300_000
MAX_OLD_NESTING = 16

# Expressions
MAX_EXPRESSION_LENGTH = 4_000
MAX_EXPRESSION_DEPTH = 50

# Evaluation
MAX_INTEGER_BITS = 1_024
# Of one text, list or range, with the items of the lists inside it.
MAX_ITEMS = 100_000
# Operations of one evaluator, over all of its expressions.
MAX_WORK = 1_500_000
MAX_LOOP_ROUNDS = 10_000


def check_count(findings: list[Finding]) -> None:
    """Give up on a file that is all mistakes, since each costs a search for help."""
    if len(findings) > MAX_FINDINGS:
        message = f"stopped after {MAX_FINDINGS:,} mistakes"
        raise FindingsError(Finding(message, findings[-1].place))


def weight_of(scalar: Any) -> int:
    """Return how many values it counts for against the limits."""
    return 1 + (len(scalar) // CHARACTERS_PER_VALUE if isinstance(scalar, str) else 0)
