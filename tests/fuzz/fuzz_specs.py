"""Coverage-guided fuzzing of the language and the compiler: any text gives a module or an InputError, and soon.

    pip install atheris
    python tests/fuzz/fuzz_specs.py -max_total_time=180

Other arguments go to libFuzzer. A finding is printed once for each place that raises it, and the run goes on.
"""

import random
import re
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pdec"]):
    from pdec.codegen import generate
    from pdec.compiler import compile_spec
    from pdec.errors import InputError
    from pdec.language import parse_spec

ROOT = Path(__file__).parents[2]
SECONDS = 10  # of processor time, with the cost of tracing
SEEDS = [path.read_text("utf-8") for folder in ("specs", "tests/language") for path in (ROOT / folder).rglob("*.pde")]
SEEDS += re.findall(r"```pde\n(.*?)```", (ROOT / "docs" / "language.md").read_text("utf-8"), re.DOTALL)
SEEDS = sorted(re.sub(r"#.*", "", seed).strip() for seed in SEEDS)
LINES = [line for seed in SEEDS for line in seed.split("\n") if line]
OPERAND = re.compile(r"(?<![\w.])(?:\d+\.?\d*|[^\W\d]\w*'*)(?![\w(.]| in|\s*:)")
FORMS = """
    0; -1; 1e300; 1e-300; 0.5; 1j; pi; normal; identity; net; @'; @_x; @^@; (@)^0.37; (@ - @); (@*@); (@/@); [@, @];
    @[0]; @(0); @(0, t); @(x, 1); abs(@); sign(@); sqrt(@); log(@); tan(@); acosh(@); atan2(@, @); max(@, @);
    min(@, 1); re(@); im(@); conj(@); erf(@); sech(@); exp(@); grad(@); div(@); lap(@); curl(@); dn(@); norm(@);
    dot(@, @); diff(@, x); diff(@, t, 2); integral(@); integral(@ on boundary); integral(@, x, 0, @);
    integral(@(s), s, 0, x); sum(@*i, i, 0, 3); (@ if @ < @ else @); (@ if x < 0.5 else 2); (@ if inside(box) else @);
    (1 if not (@ > 0 or @ < @) else @)
""".replace("\n", "").split(";")
found: set[tuple] = set()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly edits that keep the syntax, since random bytes seldom get past the parser."""
    rng, text = random.Random(seed), data.decode("utf-8", "ignore")
    operands, lines = list(OPERAND.finditer(text)), text.split("\n")
    if rng.random() < 0.15 or not operands:
        return atheris.Mutate(data, max_size)
    if rng.random() < 0.2:
        position = rng.randrange(len(lines))
        lines[position : position + rng.randrange(2)] = rng.sample(LINES, rng.randrange(2))
        return "\n".join(lines).encode()[:max_size]
    target = rng.choice(operands[len(operands) // 3 :])
    form = re.sub("@", lambda _: rng.choice([target, rng.choice(operands)])[0], rng.choice(FORMS).strip())
    return (text[: target.start()] + form + text[target.end() :]).encode()[:max_size]


def too_slow(*_: object) -> None:
    raise TimeoutError


def check(data: bytes) -> None:
    text = data.decode("utf-8", "ignore")
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        try:
            compile(generate(compile_spec(parse_spec(text, folder=ROOT / "specs"))), "generated", "exec")
        except InputError as error:
            assert error.diagnostic.span, str(error)
            str(error)
    except Exception as error:
        frames = [frame[:2] for frame in traceback.extract_tb(error.__traceback__) if str(ROOT) in frame.filename]
        if (type(error), frames[-1]) not in found:
            found.add((type(error), frames[-1]))
            print(f"FINDING {error!r} at {frames[-3:]}\n{text}\nEND", flush=True)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, too_slow)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed, "utf-8")
        atheris.Setup([*sys.argv, corpus], check, custom_mutator=mutate)
        atheris.Fuzz()
