"""Time an Adam step in float32 on the CPU: pdec beside DeepXDE and JAX, each in a process of its own.

pdec runs first with an empty compile cache and then with a warm one. `--sizes medium --steps 20000` is the paper's
Adam training on Burgers, start-up included.
"""

import argparse
import os
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from benchmarks.adam_step.timing import LAP, SIZES, Size, timed
from benchmarks.jobs import SPAWN
from benchmarks.reporting import Row, print_table, save

WARM = "pdec gPINN, warm cache"
ENTRANTS = {
    "pdec gPINN, cold cache": ("pdec", True),
    WARM: ("pdec", True),
    "DeepXDE PINN": ("deepxde", False),
    "DeepXDE gPINN": ("deepxde", True),
    "JAX gPINN": ("jax", True),
}


def apart(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def peak_flops(side: int = 2048) -> float:
    """Of PyTorch's product of two large float32 matrices."""
    matrix = torch.rand(side, side)
    return 2 * side**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))


def comparison(size: Size, steps: int, peak: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        found = {name: apart(timed, solver, size, enhanced, steps) for name, (solver, enhanced) in ENTRANTS.items()}
    return [
        {
            "solver": name,
            "step (ms)": 1e3 * timing.step,
            "times pdec's": timing.step / found[WARM].step,
            f"{steps:,} steps with start-up (s)": timing.whole,
            "share of peak": size.flops / timing.step / peak if ENTRANTS[name][0] == "pdec" else None,
        }
        for name, timing in found.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--steps", type=int, default=500, help=f"a multiple of {LAP}")
    options = parser.parse_args()
    if options.steps <= 0 or options.steps % LAP:
        parser.error(f"--steps must be a positive multiple of {LAP}")
    peak = peak_flops()
    for name in options.sizes:
        size = SIZES[name]
        rows = comparison(size, options.steps, peak)
        save(f"adam_step/{name}", rows)
        print_table(f"{size.problem}, {size.points} points, {size.depth}x{size.width}", rows)


if __name__ == "__main__":
    main()
