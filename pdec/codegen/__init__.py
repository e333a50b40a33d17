"""From a `Program` to a readable Python module, and to an explanation in words or LaTeX."""

from pdec.codegen.explanation import explain, typeset
from pdec.codegen.module import generate

__all__ = ["explain", "generate", "typeset"]
