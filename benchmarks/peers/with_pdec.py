"""pdec with its defaults, from the spec's text. Only its own stopping rule is turned off."""

import numpy as np
import torch

import pdec
from benchmarks.jobs import import_pdec
from benchmarks.peers.race import Entry, Stopwatch
from benchmarks.problems import SPECS
from pdec.runtime import Progress

import_pdec()


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    @torch.no_grad()
    def score(progress: Progress) -> bool:
        return stopwatch.check(lambda x, t: progress.outcome().approximation(torch.tensor(np.column_stack([x, t]))))

    problem = pdec.compile(SPECS / f"{entry.problem}.pde")
    pdec.train(problem, callbacks=[score], tolerance=0, seed=entry.seed, device="cpu", progress=False)
