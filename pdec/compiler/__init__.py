"""From a checked spec to a `Program`, one pass a file."""

from pdec.compiler.driver import compile_spec
from pdec.compiler.program import Program

__all__ = ["Program", "compile_spec"]
