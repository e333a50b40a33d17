"""From text to the syntax tree."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Any

import lark
from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken, v_args
from lark.common import LexerConf
from lark.lexer import BasicLexer
from lark.visitors import Transformer_NonRecursive

from pdec.cache import cached
from pdec.errors import InputError, Source
from pdec.language.limits import MAX_CHARACTERS
from pdec.language.parsing import syntax
from pdec.language.parsing.syntax import Node
from pdec.language.parsing.syntax_errors import explain_unexpected
from pdec.language.parsing.tokens import split_statements, unexpected_character

_OPTIONS: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "start": ["statement", "expression"]}
_OPERATORS = {"MINUS": "-", "TIMES": "*", "OVER": "/"}
_ASCII = str.maketrans(
    dict(zip("⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹−–", "+-0123456789--", strict=True))
    | {"≤": "<=", "≥": ">=", "″": "''", "‴": "'''", "⁗": "''''"}
)


def parse_statements(source: Source) -> list[Node]:
    """A spec's statements in order, with one node for each item of a list such as `const a = 1, b = 2`."""
    return [node for tokens in _statements(source) for node in _parse(tokens, "statement", source)]


def parse_lone_expression(source: Source) -> Node:
    tokens = [token for statement in _statements(source) for token in statement]
    if not tokens:
        raise InputError("the expression is empty", source.span(1))
    return _parse(tokens, "expression", source)


def build_parser(**options: Any) -> Lark:
    return Lark(_grammar(), **_OPTIONS | options)


def _grammar() -> str:
    return files("pdec.grammars").joinpath("pdec.lark").read_text("utf-8")


class _Lexer(BasicLexer):
    """Keeps the ignored tokens, as `Lark.lex` can, but without checking the grammar's patterns at every call."""

    __future_interface__ = True

    def __init__(self, configuration: LexerConf) -> None:
        configuration = copy(configuration)
        configuration.ignore, configuration.skip_validation = (), True
        super().__init__(configuration)


@cache
def _parser() -> Lark:
    def tables() -> bytes:
        build_parser(lexer=_Lexer).save(stream := BytesIO())
        return stream.getvalue()

    return Lark.load(BytesIO(cached("parser", (lark.__version__, _OPTIONS, _grammar()), tables)))


def _statements(source: Source) -> Iterator[list[Token]]:
    if len(source.text) > MAX_CHARACTERS:
        beyond = Node(source, MAX_CHARACTERS, MAX_CHARACTERS + 1)
        raise beyond.error(f"the spec is too long: the limit is {MAX_CHARACTERS:,} characters")
    try:
        yield from split_statements(
            _parser().parse_interactive(source.text, "statement").lexer_thread.lex(None), source
        )
    except UnexpectedCharacters as error:
        raise unexpected_character(source, error.pos_in_stream or 0) from None


def _parse(tokens: list[Token], start: str, source: Source) -> Any:
    parser = _parser().parse_interactive(start=start)
    for position, token in enumerate([*tokens, Token.new_borrow_pos("$END", "", tokens[-1])]):
        try:
            tree = parser.feed_token(token)
        except UnexpectedToken:
            raise explain_unexpected(tokens, position, source) from None
    return _TreeBuilder(source, tokens).transform(tree)


def _plain(token: Token) -> str:
    return _OPERATORS.get(token.type) or token.translate(_ASCII)


def _distinct(clauses: tuple[syntax.Clause, ...]) -> tuple[syntax.Clause, ...]:
    """A function has a `for` for each of its arguments."""
    keys = [
        (own.name, [name.text for name in own.values[:1] if type(name) is syntax.Name and own.name == "for"])
        for own in clauses
    ]
    for rank, clause in enumerate(clauses):
        if keys[rank] in keys[:rank]:
            raise clause.error(f"`{clause.name}` is given twice", "keep one of the two")
    return clauses


@v_args(inline=True)
class _TreeBuilder(Transformer_NonRecursive):
    """One method for each rule of the grammar."""

    def __init__(self, source: Source, tokens: list[Token]) -> None:
        super().__init__(visit_tokens=False)
        self.source = source
        self.whole = self._over(tokens[0], tokens[-1])

    def _over(self, first: Any, last: Any) -> tuple[Source, int, int]:
        start = first.start_pos if isinstance(first, Token) else first.start
        return self.source, start or 0, (last.end_pos if isinstance(last, Token) else last.end) or 0

    def _chain(self, kind: type[syntax.Chain], parts: tuple[Any, ...]) -> Node:
        return kind(*self._over(parts[0], parts[-1]), parts[::2], tuple(map(_plain, parts[1::2])))

    def _declaration(self, name: syntax.Name, **parts: Any) -> Node:
        given = {key: part for key, part in parts.items() if part}
        return syntax.Declaration(*self._over(name, name), name.name, **given)

    def declarations(self, keyword: Token, *items: syntax.Declaration) -> list[Node]:
        return [replace(item, kind=keyword.value) for item in items]

    def lets(self, keyword: Token, *parts: Any) -> list[Node]:
        """`with` takes in the rest of the statement, so it belongs to the last of them."""
        *others, last, headings, options = parts
        last = replace(last, headings=headings or (), options=last.options + (options or ()))
        return self.declarations(keyword, *others, last)

    def assignments(self, keyword: Token, *pairs: syntax.Pair) -> list[Node]:
        return [syntax.Assignment(*self._over(p, p), p.target, p.value, keyword.value) for p in pairs]

    def domain(self, keyword: Token, value: Node) -> list[Node]:
        return [syntax.Assignment(*self.whole, self.name(keyword), value, keyword.value)]

    def readings(self, keyword: Token, path: syntax.Text, options: Any, remarks: Any) -> list[Node]:
        given: dict[str, Any] = {remark.name: remark.values for remark in _distinct(remarks)}
        for remark in (own for own in remarks if own.name in ("for", "keep") and keyword.value != "data"):
            raise remark.error(f"only `data` takes `{remark.name}`")
        noise = given.get("noise", ())
        noise = noise[0] if noise and not isinstance(noise[0], syntax.Pair) else noise
        headings, constants, keep = given.get("with", ()), given.get("for", ()), "keep" in given
        return [syntax.Readings(*self.whole, keyword.value, path, options, headings, noise, constants, keep)]

    def beliefs(self, *items: Node) -> list[Node]:
        return list(items)

    def equation(self, label: Any, members: Any, places: Any, where: Any, weight: Any) -> list[Node]:
        return [syntax.Statement(*self.whole, label, members, places or (), where, weight)]

    def coordinate(self, name: syntax.Name, interval: Any, flags: Any) -> Node:
        return self._declaration(name, interval=interval, flags=flags)

    def field(self, name: syntax.Name, parameters: Any, flags: Any) -> Node:
        return self._declaration(name, parameters=parameters, flags=flags)

    def definition(self, name: syntax.Name, parameters: Any, value: Node, options: Any) -> Node:
        return self._declaration(name, parameters=parameters, value=value, options=options)

    def option(self, word: Token, text: syntax.Text | None = None) -> Node:
        return syntax.Option(*self._over(word, text or word), word.value, text)

    def inferred(self, name: syntax.Name, parameters: Any, value: Node, clauses: Any) -> Node:
        interval = next((clause.values for clause in _distinct(clauses) if clause.name == "in"), ())
        others = tuple(clause for clause in clauses if clause.name != "in")
        return self._declaration(name, parameters=parameters, value=value, interval=interval, clauses=others)

    def belief(self, name: syntax.Name, value: Node | None, clauses: Any) -> Node:
        return syntax.Belief(*self._over(name, name), name.name, value, _distinct(clauses))

    def clause(self, word: Token, *parts: Any) -> Node:
        flat = (item for part in parts for item in (part if isinstance(part, tuple) else (part,)))
        values = tuple(item for item in flat if isinstance(item, Node))
        return syntax.Clause(*self._over(word, word), "for" if word.type == "FOR" else word.value, values)

    remark = clause

    def pair(self, target: Node, value: Node) -> Node:
        return syntax.Pair(*self._over(target, value), target, value)

    def device(self, kind: Token, number: Token) -> Node:
        return syntax.Text(*self._over(kind, number), f"{kind}:{number}")

    def several(self, *items: Node) -> tuple[Node, ...]:
        return items

    def only(self, item: Any) -> Any:
        return item

    def conditional(self, *parts: Node) -> Node:
        return syntax.Conditional(*self._over(parts[0], parts[-1]), parts[::2], parts[1::2])

    def disjunction(self, *parts: Any) -> Node:
        return self._chain(syntax.Logic, parts)

    conjunction = disjunction

    def comparison(self, *parts: Any) -> Node:
        return self._chain(syntax.Comparison, parts)

    def sum(self, *parts: Any) -> Node:
        return self._chain(syntax.Sum, parts)

    def product(self, *parts: Any) -> Node:
        return self._chain(syntax.Product, parts)

    def unary(self, operator: Token, operand: Node) -> Node:
        return syntax.Unary(*self._over(operator, operand), _plain(operator), operand)

    def power(self, base: Node, exponent: Node) -> Node:
        return syntax.Power(*self._over(base, exponent), base, exponent)

    def superscript(self, base: Node, exponent: Token) -> Node:
        return self.power(base, self.number(exponent))

    def prime(self, operand: Node, primes: Token) -> Node:
        return syntax.Prime(*self._over(operand, primes), operand, len(_plain(primes)))

    def index(self, operand: Node, indices: Any, closer: Token) -> Node:
        return syntax.Index(*self._over(operand, closer), operand, indices)

    def call(self, callee: Node, arguments: Any, places: Any, where: Any, closer: Token) -> Node:
        return syntax.Call(*self._over(callee, closer), callee, arguments or (), places or (), where)

    def group(self, opener: Token, inner: Node, closer: Token) -> Node:
        return syntax.Group(*self._over(opener, closer), inner)

    def vector(self, opener: Token, items: Any, closer: Token) -> Node:
        return syntax.Vector(*self._over(opener, closer), items)

    def number(self, token: Token) -> Node:
        return syntax.Number(*self._over(token, token), _plain(token))

    def name(self, token: Token) -> Node:
        return syntax.Name(*self._over(token, token), token.value)

    def text(self, token: Token) -> Node:
        return syntax.Text(*self._over(token, token), token.value[1:-1])
