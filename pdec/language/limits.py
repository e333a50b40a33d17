"""How large a spec may be. Each limit is far above real use, and keeps a refusal quick."""

MAX_CHARACTERS = 200_000  # in a spec
MAX_NESTING = 60  # brackets, calls, powers and conditionals within one another, counted through lets
MAX_MAGNITUDE = 300  # numbers lie within 10^-300 and 10^300, or are zero
MAX_DIGITS = 400  # in a number as written; exact fractions that grow longer are rounded
MAX_POWER = 1000  # a constant exponent of anything but a number
MAX_SUM_TERMS = 5_000  # in one `sum`
MAX_DERIVATIVE_ORDER = 12
MAX_COORDINATES = 32
MAX_EQUATIONS = 1_000  # scalar ones, after chains and vectors are split
MAX_EXPRESSION_NODES = 200_000  # in one expression, with its lets and sums written out
MAX_STEPS = 100_000  # operations in reading a spec, with its sums and functions written out
