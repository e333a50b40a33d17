"""The studies' own bookkeeping: totals and plans."""

import math

import pytest

from benchmarks.paper.plans import PLANS
from benchmarks.suite import totals
from benchmarks.trials import Verdict
from pdec.settings import resolve_settings


def test_a_crashed_run_counts_against_every_total():
    good = Verdict("lorenz", 0, "", error=2e-5, estimate=4e-5, seconds=3.0, converged=True)
    row = totals("boxes", [good, Verdict("lorenz", 1, "crashed", error=math.inf)])
    assert row["reach it"] == row["converged"] == row["estimate within 5x"] == "1 of 2 (50%)"


@pytest.mark.parametrize("size", PLANS)
def test_every_planned_run_has_valid_settings_and_a_budget_of_steps(size):
    assert all(resolve_settings(run.settings).steps for study in PLANS[size]() for run in study.runs())


def test_shortened_runs_get_equal_steps_and_points_with_and_without_refinement():
    for study in PLANS["short"]():
        if study.example.refinement:
            assert len({(run.count, run.settings["steps"]) for run in study.runs()}) == 1
