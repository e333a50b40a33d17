"""A known expression that is not finite where it is needed is refused at the line where it is written."""

import pytest

from pdec.compiler import compile_spec
from pdec.errors import InputError
from pdec.language import parse_spec

ROD = "space x in [-1, 1]\ntime t in [0, 1]\nfield u(x, t)\n"
PLATE = "space x in [-1, 1], y in [-1, 1]\nfield u(x, y)\n"
RING = PLATE + "domain disk([0, 0], 1) - disk([0, 0], 0.5)\n"
HALF = "space r in [0, 1]\nfield u(r)\n"

# The line at fault ends in `# here`.
USES = {
    "equation": "u_t = u_xx + @  # here",
    "coefficient": "u_t = @*u_xx  # here",
    "condition": "u_t = u_xx\nu(x, 0) = @  # here",
    "let": "u_t = u_xx + 2*f\nlet f = 1 + @  # here",
    "let in a let": "let g = f*u\nlet f = @  # here\nu_t = u_xx + g",
    "let in a condition": "let f = (1 + t)*@  # here\nu_t = u_xx\nu(x, 0) = f",
    "differentiated let": "let k = @  # here\nu_t = diff(k*u_x, x)",
    "function": "let g(x, s) = s + @  # here\nu_t = u_xx + g(x, t)",
    "vector": "let V = [1, @]  # here\nu_t = u_xx + V[1]",
    "guarded elsewhere": "let f = (@ if x > 5 else 0)\nu_t = u_xx + f + @  # here",
}


def assert_refused_here(text):
    line = next(number for number, written in enumerate(text.split("\n"), 1) if written.endswith("# here"))
    with pytest.raises(InputError, match=rf"spec.pde:{line}:\d+: error: this is not finite"):
        compile_spec(parse_spec(text))


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("formula", ["sqrt(x - 2)", "log(x)", "(1/(x - 0.5))", "exp(1000*x)"])
def test_the_line_is_named(formula, use):
    assert_refused_here(ROD + use.replace("@", formula))


@pytest.mark.parametrize(
    "text",
    [
        ROD + "u_t = tan(2*x)  # here",
        ROD + "u_t = 1e6 + 1/abs(x)  # here",
        ROD + "u_t = (log(x) if x < 0.5 else 0)  # here",
        PLATE + "lap(u) = 0\nu = log(x + 1) on boundary  # here",
        RING + "lap(u) = 0\nu = sqrt(x) on boundary  # here",
        RING + "lap(u) = 1/(x^2 + y^2 - 0.5)  # here",
    ],
)
def test_other_regions_and_poles(text):
    assert_refused_here(text)


def test_the_place_of_a_pole_is_given():
    with pytest.raises(InputError, match="at x = 0.5, where line 5 needs it"):
        compile_spec(parse_spec(ROD + "let f = 1/(x - 0.5)\nu_t = f"))


@pytest.mark.parametrize(
    "text",
    [
        HALF + "u'' + u'/r = log(r) + 1/sqrt(r) + 1/(1 - r)",
        ROD + "u_t = sin(x)/x + diff((1 - cos(x))/x^2, x, 2)",
        ROD + "u_t = log(abs(x)) + 1/sqrt(abs(x - 0.5))",
        ROD + "u_t = 1/(1 + exp(1000*x))",
        ROD + "let f = log(x)\nu_t = (f if x > 0 else 0) + (1/x if abs(x) > 0.1 else 0)",
        ROD + "let f = sqrt(x)\nu_t = f where x > 0\nu_t = 0 where x <= 0\nu = 1/x on x = 1",
        ROD + "u_t = sqrt(u - 5) + (log(x) if u > 0 else 0)",
        ROD + "infer c = 0.5\nu_t = sqrt(x + c)",
        RING + "lap(u) = sqrt(x^2 + y^2 - 0.25) + 1/(x^2 + y^2 - 0.04)\nu = log(x^2 + y^2 - 0.1) on boundary",
        PLATE + "lap(u) = 0\nu = sqrt(y) on boundary where y > 0",
        PLATE + "domain box - rect([-1, -1], [0, 1])\nlap(u) = log(x)\nu = sqrt(x) on boundary",
    ],
)
def test_what_is_finite_where_it_is_needed_compiles(text):
    assert compile_spec(parse_spec(text)).terms("equation")
