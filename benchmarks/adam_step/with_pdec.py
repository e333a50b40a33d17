"""pdec's whole training loop, with the paper's recipe."""

import pdec
from benchmarks.adam_step.timing import LAP, PAPER_STEPS, RATE, WEIGHT, Size, Tick
from benchmarks.jobs import import_pdec
from benchmarks.paper.examples import EXAMPLES, RECIPE
from benchmarks.variants import variant
from pdec.runtime import Progress

import_pdec()


def train(size: Size, enhanced: bool, steps: int, tick: Tick) -> None:
    """The run is planned at the paper's length, so that it is compiled, and then cut short."""

    def observe(progress: Progress) -> bool:
        if progress.step % LAP == 1:
            tick()
        return progress.step >= steps

    settings = RECIPE | {"points": size.points, "width": size.width, "depth": size.depth, "learning_rate": RATE}
    settings |= {"optimizer": "adam", "steps": steps + PAPER_STEPS, "gradient_weight": WEIGHT * enhanced}
    with variant(size.problem, EXAMPLES[size.problem].ansatz) as problem:
        pdec.train(problem, callbacks=[observe], device="cpu", progress=False, **settings)
