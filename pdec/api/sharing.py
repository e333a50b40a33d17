"""Making sure that the processes of one run begin from the same place."""

from dataclasses import replace
from typing import Any

from pdec.api.problems import Problem, build, spec_of
from pdec.api.storing import Origin, describe
from pdec.errors import InputError
from pdec.runtime import cluster

_PARTS = {
    "pdec": "another version of pdec",
    "constants": "other constants",
    "checksums": "another spec or other tables",
    "layout": "another compiled module",
    "settings": "other settings",
    "own_network": "another kind of network",
}


def check_same_job(problem: Problem, origin: Origin) -> None:
    if cluster.size() == 1:
        return
    settings = {name: value for name, value in origin.settings.items() if name != "device"}
    first, *others = cluster.gathered(describe(problem, replace(origin, settings=settings))[0])
    for rank, other in enumerate(others, start=1):
        for part, text in _PARTS.items():
            if getattr(other, part) != getattr(first, part):
                hint = "give all the same job, or let each solve its own with pdec.train(..., distributed=False)"
                raise InputError(f"process {rank} has {text} than process 0", hint=hint)


def as_the_first_has_them(problem: Problem, state: Any) -> tuple[Problem, Any]:
    """Only the first process reads the run folder, and with it a checkpoint and the layout that goes with that."""
    layout, state = cluster.agreed((problem.manifest["layout"], state))
    if layout != problem.manifest["layout"]:
        problem = build(spec_of(problem), layout)
    return problem, state
