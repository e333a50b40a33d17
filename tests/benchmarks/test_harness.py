"""The benchmarks' own bookkeeping: clocks, bounds, totals and plans."""

import math

import pytest

from benchmarks.paper.plans import PLANS
from benchmarks.peers import race
from benchmarks.peers.__main__ import compare
from benchmarks.peers.race import Entry, Finish, Stopwatch
from benchmarks.references import Reference
from benchmarks.suite import totals
from benchmarks.trials import Verdict
from pdec.settings import resolve_settings


def test_stopwatch_leaves_out_scoring_and_keeps_the_first_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(race.time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(race, "reference", lambda _: Reference(x=[0.0], t=[0.0], u=[1.0]))
    stopwatch = Stopwatch(Entry("pdec", "burgers", goal=1e-4, cap=10))

    def train_then_check(error):
        def slow_prediction(x, t):
            now[0] += 100
            return [1 + error]

        now[0] += 1
        return stopwatch.check(slow_prediction)

    assert [train_then_check(error) for error in (0.5, 5e-3, 0.5, 5e-5)] == [False, False, False, True]
    assert stopwatch.finish.reached == {1e-2: 2, 1e-4: 4}


def test_a_level_that_a_peer_missed_is_a_lower_bound():
    ours = [Finish(Entry("pdec", "burgers", 1e-4, 120), time, 9e-5, {1e-2: 1.0, 1e-4: time}) for time in (3, 4, 90)]
    row = compare([Finish(Entry("scimba", "burgers", 1e-4, 120), 122.0, 2e-4, {1e-2: 11.0})], ours)
    assert (row["times pdec's, 1e-02"], row["times pdec's, 1e-04"]) == ("11", "> 30.5")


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
