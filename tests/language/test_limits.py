"""Input past a limit is refused at a line, and long input within the limits is read."""

import math
from pathlib import Path

import pytest

from pdec.errors import InputError
from pdec.language import limits, parse_spec
from tests.support.language import LINE, PLATE, meaning, x


def repeated(line, count, first):
    """Definitions a0, a1, ..., in which `@` stands for the one before and `$` for the new one."""
    return first + "\n" + "".join(line.replace("@", f"a{i}").replace("$", f"a{i + 1}") + "\n" for i in range(count))


PAST_A_LIMIT = {
    "characters": LINE + "#" * 300_000,
    "name": LINE + "u = " + "a" * 500,
    "brackets": LINE + "u = " + "(" * 3000 + "x" + ")" * 3000,
    "signs": LINE + "u = " + "-" * 3000 + "x",
    "powers": LINE + "u = " + "x^" * 3000 + "x",
    "chain of lets": LINE + repeated("let $ = @ + 1", 300, "let a0 = x"),
    "chain of constants": LINE + repeated("const @ = $ + 1", 300, "const a300 = 1"),
    "digits": LINE + "u = 0." + "1" * 5000,
    "exponent": LINE + "u = 1e99999999999999999999",
    "tower": LINE + "u = 7^7^7^7",
    "tower of constants": LINE + "const a = 99, b = a^a\nu = a^b",
    "exponential": LINE + "u = exp(1e9*log(3))",
    "power as an exponential": LINE + "u = exp(1e10*log(2*x))",
    "power": LINE + "u = (3*x)^1e9",
    "power of a power": LINE + "u = (x^9000)^9000",
    "sum": LINE + "u = sum(x^n, n, 0, 1e12)",
    "sums in sums": LINE + "u = sum(sum(sum(i*j*k, i, 1, 50), j, 1, 50), k, 1, 50)",
    "order": LINE + "diff(u, x, 1e15) = 0",
    "primes": LINE + "u" + "'" * 50 + " = 0",
    "order through lets": LINE + repeated("let $ = diff(@, x, 5)", 3, "let a0 = u"),
    "doubling lets": LINE + repeated("let $ = sin(@) + cos(@)", 40, "let a0 = u"),
    "doubling shapes": PLATE + repeated("shape $ = @ + @", 40, "shape a0 = box") + "U = 0",
    "large matrices": LINE + f"let V = [{'x, ' * 400}x]\nlet M = [{'V, ' * 400}V]\nlet P = dot(M, M)",
    "coordinates": LINE + "".join(f"space y{i} in [0, 1]\n" for i in range(40)),
    "equations": LINE + "u = " * 1100 + "0",
}


@pytest.mark.parametrize("text", PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_past_a_limit(text):
    with pytest.raises(InputError, match=r"spec.pde:\d+:\d+: error: .*the limit"):
        parse_spec(text)


def test_doubling_functions_run_out_of_steps(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 5000)
    with pytest.raises(InputError, match="5,000 steps"):
        parse_spec(LINE + repeated("let $(s) = @(s) + @(2*s)", 30, "let a0(s) = s") + "u = a30(x)")


def test_a_long_flat_sum_is_read():
    spec = parse_spec(LINE + "u = " + " + ".join(f"x^{n}" for n in range(3000)))
    assert sorted(term.as_coeff_exponent(x)[1] for term in spec.equations[0].right.args) == list(range(3000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(1/n^2, n, 1, 2000)", math.fsum(1 / n**2 for n in range(1, 2001))),
        ("(1 + 1e-9)^1e9", math.exp(1e9 * math.log1p(1e-9))),
        ("(24*x)^0.987654321", 24**0.987654321),
        ("exp(0.987654321*log(24*x) - x)", 24**0.987654321 / math.e),
        ("1 + 0.5^100000", 1),
        ("x*(1 + " * 25 + "x" + ")" * 25, 26),
    ],
)
def test_large_arithmetic_keeps_its_value(text, expected):
    spec = parse_spec(f"{LINE}u = {text}")
    assert float(meaning(spec, spec.equations[0].right).subs(x, 1)) == pytest.approx(expected, rel=1e-14)


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    rows = {line.rpartition("`MAX_")[2].strip("` |"): line for line in page.split("\n") if "`MAX_" in line}
    for name in (name for name in vars(limits) if name.startswith("MAX_")):
        assert f"{getattr(limits, name):,}" in rows[name.removeprefix("MAX_")]
