"""What stays fixed throughout a run: the problem, its domain and readings, and the user's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pdec.errors import Span
from pdec.geometry import Domain
from pdec.geometry.quadrature import unit_rule
from pdec.runtime.backend.devices import choose_device
from pdec.runtime.module import Problem, manifest_of
from pdec.runtime.tuning import DEPTH, FAR, LARGE_STEP, PROBE, WIDTH
from pdec.settings import Settings

Readings = Mapping[str, tuple[np.ndarray, np.ndarray]]
Others = Sequence[tuple[Problem, Readings]]
Rules = Mapping[str, Mapping[str, Tensor]]  # quadrature rules by name
UserNet = nn.Module | Mapping[str, nn.Module]  # one for all fields, or one for each

_INTERVAL_NODES = 16  # of Gauss's rule at level 0, which is exact to rounding for a smooth integrand


class Task:
    """`others` are the spec's experiments after the first."""

    is_member = False  # of a family, whose members share their patches

    def __init__(
        self, problem: Problem, settings: Settings, readings: Readings, net: UserNet | None = None, others: Others = ()
    ) -> None:
        self.others = others
        self.problem, self.settings, self.readings, self.net = problem, settings, readings, net
        self.manifest = manifest_of(problem)
        self.domain = Domain(problem.manifest, problem.functions, problem.folder)
        self.dtype: torch.dtype = getattr(torch, settings.dtype)
        self.device = choose_device(settings.device, worth_a_gpu(settings, net))
        self.coordinates = self.manifest.coordinates
        self.time, self.space = self.manifest.time, list(self.manifest.space)
        self.inferred = self.manifest.inferred
        self.scaled = settings.scaling == "auto"
        self._rules: dict[tuple[str, int], dict[str, Tensor]] = {}

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=self.dtype, device=self.device)

    def span(self, line: int) -> Span:
        return self.manifest.source.span(line)

    def bounds(self, window: list[float] | None) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array(self.domain.low), np.array(self.domain.high)
        if window:
            low[self.time], high[self.time] = window
        return low, high

    def nodes(self, level: int) -> int:
        """The most points at which one row reads the fields."""
        return max((len(rule["weights"]) for rule in self.rules(level).values()), default=1)

    def rules(self, level: int) -> dict[str, dict[str, Tensor]]:
        """Quadrature for the problem's integrals. Each level doubles the nodes along a direction."""
        names = [*self.manifest.quadrature, *["interval"] * self.manifest.interval]
        return {name: self.rule(name, level) for name in names}

    def rule(self, name: str, level: int) -> dict[str, Tensor]:
        if (name, level) not in self._rules:
            if entry := self.manifest.quadrature.get(name):
                rule = self.domain.region(entry, entry["line"]).quadrature(level)
            else:
                rule = dict(zip(("points", "weights"), unit_rule(_INTERVAL_NODES * 2**level), strict=True))
            self._rules[name, level] = {key: self.tensor(part) for key, part in rule.items()}
        return self._rules[name, level]


def worth_a_gpu(settings: Settings, net: UserNet | None) -> bool:
    """Whether the network and the points that were asked for make a step long enough to hide a GPU's latency."""
    modules = [] if net is None else list(net.values()) if isinstance(net, Mapping) else [net]
    own = [tensor for module in modules for tensor in module.parameters()]
    weights = sum(tensor.numel() for tensor in own) or (settings.depth or DEPTH) * (settings.width or WIDTH) ** 2
    return any(tensor.is_cuda for tensor in own) or weights * (settings.points or PROBE) >= FAR * LARGE_STEP
