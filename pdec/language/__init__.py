"""Text to a checked Spec.

`tokens` and `parser` make a syntax tree. `scope` gives its expressions their values, which `algebra`, `tensors` and
`calculus` build. `reader` goes through the statements and assembles the `spec`.
"""

from pdec.language.reader import parse_expression, parse_spec, read_source, read_spec

__all__ = ["parse_expression", "parse_spec", "read_source", "read_spec"]
