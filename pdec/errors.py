"""Messages about a user's input, and the one way that they are shown."""

from dataclasses import dataclass

_EXCERPT_WIDTH = 110


@dataclass(frozen=True)
class Span:
    """A stretch of one line of a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    text: str = ""  # the whole line


@dataclass(frozen=True)
class Source:
    """A spec's text, under the name that messages call it by."""

    name: str
    text: str

    def span(self, line: int, column: int | None = None, length: int = 1) -> Span:
        """A stretch of a line or, without a column, the statement on it."""
        lines = self.text.split("\n")
        text = lines[line - 1] if 0 < line <= len(lines) else ""
        if column is None:
            column = len(text) - len(text.lstrip()) + 1
            length = len(text.split("#")[0].strip())
        return Span(self.name, line, column, length, text)


@dataclass(frozen=True)
class Diagnostic:
    """What is wrong or doubtful, where, and what to do about it."""

    message: str
    span: Span | None = None
    hint: str | None = None
    severity: str = "error"

    def __str__(self) -> str:
        place = f"{self.span.file}:{self.span.line}:{self.span.column}: " if self.span else ""
        lines = [f"{place}{self.severity}: {self.message}"]
        if self.span and self.span.text.strip():
            lines += _excerpt(self.span)
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class InputError(ValueError):
    """Bad input: a spec, table, setting or run folder that pdec cannot use."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, span, hint)
        self.diagnostic = Diagnostic(message, span, hint)

    def __str__(self) -> str:
        return str(self.diagnostic)


def _excerpt(span: Span) -> list[str]:
    start = max(0, span.column - 1 - _EXCERPT_WIDTH // 2) if len(span.text) > _EXCERPT_WIDTH else 0
    shown = "".join(c if c.isprintable() else " " for c in span.text[start : start + _EXCERPT_WIDTH]).rstrip()
    indent = span.column - 1 - start
    return [f"    {shown}", "    " + " " * indent + "^" * max(1, min(span.length, len(shown) - indent))]
