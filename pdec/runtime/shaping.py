"""Making a model and changing its shape: first weights, more units, and outputs of the right size."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from pdec.errors import InputError
from pdec.runtime.lab import X
from pdec.runtime.model import Model, Problem, linear_change
from pdec.runtime.networks import Network, Perceptron, UserNetwork
from pdec.runtime.sites import active_outputs
from pdec.runtime.task import Task

UserNet = nn.Module | Mapping[str, nn.Module]
_WIDTH, _DEPTH = X("width", 12), X("depth", 4)
_SMALL, _LARGE = X("lo", 0.3), X("hi", 2.0)  # spreads of a raw output at which its scale is changed
_SHARPNESS = X("first", 2.0)  # of the first layer, on features in [-1, 1]
_FAR = 10.0
_MOST_WEIGHTS = 200_000


def new_model(task: Task, window: list[float] | None, hard: bool, net: UserNet | None, rng: np.random.Generator) -> Model:
    layout = task.manifest["layout"]
    networks = _own_networks(task) if net is None else user_networks(task.problem, net, task.tensor(0))
    if sum(network.count for network in networks) > _MOST_WEIGHTS and net is None:
        raise InputError(f"`width` and `depth` ask for more than {_MOST_WEIGHTS:,} weights, which is the limit")
    weights = [_first_weights(task, network, rng) for network in networks]
    lifted = layout.get("given", []) + (layout.get("lifted", []) if hard else [])
    outputs = layout["outputs"]
    offsets = [entry["offset"] if task.scaled and entry["field"] not in lifted else 0.0 for entry in outputs]
    scales = [entry["scale"] if task.scaled else 1.0 for entry in outputs]
    taylor = task.settings.derivatives != "autograd"
    model = Model(window, hard, networks, task.tensor(offsets), task.tensor(scales), torch.cat(weights), [], taylor)
    return model.with_constants(task.problem, {entry["name"]: entry["guess"] for entry in task.inferred})


def user_networks(problem: Problem, net: UserNet, like: Tensor) -> list[Network]:
    """Copies of the user's modules, in the dtype and on the device of `like`."""
    manifest = problem.manifest
    if isinstance(net, nn.Module) and not isinstance(net, nn.ModuleDict):
        if len({tuple(sorted(entry["axes"])) for entry in manifest["fields"]}) > 1:
            raise InputError("the fields have different coordinates", hint="give `net` as {field name: network}")
        groups = [("", net, list(range(len(manifest["fields"]))))]
    else:
        names = [entry["name"] for entry in manifest["fields"]]
        if set(net) != set(names):
            raise InputError(f"`net` must have one network for each of {', '.join(names)}")
        groups = [(name, net[name], [field]) for field, name in enumerate(names)]
    networks: list[Network] = []
    for key, module, fields in groups:
        count = sum(tensor.numel() for tensor in module.parameters() if tensor.requires_grad)
        network = UserNetwork(*_wiring(problem, fields), count, key, copy.deepcopy(module).to(like).eval())
        _check_shape(network, like)
        networks.append(network)
    return networks


def _check_shape(network: UserNetwork, like: Tensor) -> None:
    assert network.module is not None
    wanted = f"`net` must map (N, {len(network.features)}) to (N, {len(network.outputs)}), and have weights to train"
    hint = "give the raw network, with `problem.inputs` inputs and `problem.outputs` outputs; pdec constrains it"
    try:
        shape = network.module(like.new_zeros(3, len(network.features))).shape
    except RuntimeError as fault:
        raise InputError(f"{wanted}: {fault}", hint=hint) from fault
    if shape != (3, len(network.outputs)) or not network.count or type(network.module).__name__ == "Constrained":
        raise InputError(wanted, hint=hint)


def widened(task: Task, model: Model, factor: float, centres: Tensor, rng: np.random.Generator) -> Model:
    """The same function on wider layers. New first-layer units are sharper, and centred at `centres`, as features."""
    networks: list[Network] = []
    weights = []
    for network, span in zip(model.networks, model.spans, strict=True):
        assert isinstance(network, Perceptron)
        wider = replace(network, hidden=[math.ceil(width * factor) for width in network.hidden])
        old = network.layers(model.theta[span])
        sharpness = X("sharp", 1.5) * float(old[0][0].square().mean().sqrt())
        theta = _spread(task, wider, rng, sharpness, centres[:, network.features].cpu().numpy())
        for (matrix, bias), (old_matrix, old_bias) in zip(wider.layers(theta), old, strict=True):
            matrix[: len(old_matrix)] = 0
            matrix[: len(old_matrix), : old_matrix.shape[1]] = old_matrix
            bias[: len(old_bias)] = old_bias
        networks.append(wider)
        weights.append(theta)
    return replace(model, networks=networks, theta=torch.cat([*weights, model.variables]))


def retuned(task: Task, model: Model, frequencies: np.ndarray, centres: np.ndarray, waves: bool, rng: np.random.Generator) -> Model:
    """New first weights for a solution with these frequencies: sine waves, or else sharp steps about the centres."""
    networks: list[Network] = []
    weights = []
    for network in model.networks:
        assert isinstance(network, Perceptron)
        width = network.hidden[0] if task.settings.width else round(network.hidden[0] * X("wider", 2.0))
        first = task.settings.activation or ("sin" if waves else "tanh")
        network = replace(network, hidden=[width, *network.hidden[1:]], activations=[first, *network.activations[1:]])
        sharpness = np.maximum(frequencies[network.features] * (X("wavef", 0.6) if waves else X("bumpf", 0.7)), _SHARPNESS)
        theta = _first_weights(task, network, rng)
        tuned = network.layers(_spread(task, network, rng, sharpness, centres[:, network.features]))[0]
        for plain, sharp in zip(network.layers(theta)[0], tuned, strict=True):
            plain[width // 3 :] = sharp[width // 3 :]
        networks.append(network)
        weights.append(theta)
    return replace(model, networks=networks, theta=torch.cat([*weights, model.variables]))


def rescaled(problem: Problem, model: Model, probe: Tensor, remaining: Callable[[], Tensor] | None = None) -> Model:
    """The same function, with offsets and scales that bring each raw output near to mean 0 and spread 1.

    A small spread may only mean that training has not moved the output yet. So a scale shrinks no further than the
    change that is still to come, along the step that `remaining` gives, and grows if that is far larger.
    """
    outputs, active = model.outputs(problem, probe), active_outputs(problem, probe).to(probe.dtype)
    shares = active / active.sum(0).clamp_min(1)
    means = (outputs * shares).sum(0)
    ratios = ((outputs - means).square() * shares).sum(0).sqrt() / model.scales
    small = (ratios < _SMALL) & active.any(0)
    if remaining is not None and (small & (model.scales > 2 * _least_scales(problem, means))).any():
        change = linear_change(model, remaining(), lambda moved: moved.outputs(problem, probe))
        coming = ((change.square() * shares).sum(0).sqrt() / model.scales).nan_to_num(1, 1)
        ratios = torch.where(small, ratios.maximum(torch.where(coming > 1, (coming / _FAR).clamp_min(1), coming)), ratios)
    off = (ratios > _LARGE) | (small & (ratios < _SMALL) & (remaining is not None))
    drifted = off | (((means - model.offsets).abs() > 2 * model.scales) & active.any(0))
    if not drifted.any():
        return model
    scales = torch.where(off, model.scales * ratios.clamp_min(0.1), model.scales)
    scales = torch.maximum(scales, torch.minimum(model.scales, _least_scales(problem, means)))
    offsets = torch.where(drifted, means, model.offsets)
    theta = model.theta.clone()
    for network, span in zip(model.networks, model.spans, strict=True):
        assert isinstance(network, Perceptron)
        matrix, bias = network.layers(theta[span])[-1]
        own = network.outputs
        matrix *= (model.scales / scales)[own, None]
        bias.copy_((bias * model.scales[own] + model.offsets[own] - offsets[own]) / scales[own])
    return replace(model, offsets=offsets, scales=scales, theta=theta)


def mirrored(task: Task, model: Model, window: list[float]) -> Model:
    """A start for the next window: the last one run backwards, which begins exactly where that one ended."""
    theta = model.theta.clone()
    for network, span in zip(model.networks, model.spans, strict=True):
        assert isinstance(network, Perceptron)
        in_time = [task.manifest["features"][feature] == task.time for feature in network.features]
        network.layers(theta[span])[0][0][:, in_time] *= X("mirror", -1)
    return replace(model, window=window, theta=theta)


def _least_scales(problem: Problem, means: Tensor) -> Tensor:
    """A field that turns out constant must not shrink its scale for ever."""
    first = means.new_tensor([entry["scale"] for entry in problem.manifest["layout"]["outputs"]])
    return torch.maximum(first * X("least", 1e-4), means.abs() * torch.finfo(means.dtype).eps ** 0.5)


def _own_networks(task: Task) -> list[Network]:
    """Fields with the same coordinates share a network; an unknown function has its own."""
    settings, groups = task.settings, dict[object, list[int]]()
    for field, entry in enumerate(task.manifest["fields"]):
        groups.setdefault(field if entry.get("coefficient") else frozenset(entry["axes"]), []).append(field)
    networks: list[Network] = []
    for fields in groups.values():
        features, outputs = _wiring(task.problem, fields)
        width = settings.width or _WIDTH + X("extra", 2) * min(len(outputs) - 1 + max(len(features) - 2, 0), 2 * len(features))
        activations = [settings.activation or "tanh"] * (settings.depth or _DEPTH)
        activations = X("acts", activations)
        networks.append(Perceptron(features, outputs, [width] * len(activations), activations))
    return networks


def _wiring(problem: Problem, fields: list[int]) -> tuple[list[int], list[int]]:
    manifest = problem.manifest
    features = [i for i, axis in enumerate(manifest["features"]) if axis in manifest["fields"][fields[0]]["axes"]]
    return features, [i for i, entry in enumerate(manifest["layout"]["outputs"]) if entry["field"] in fields]


def _first_weights(task: Task, network: Network, rng: np.random.Generator) -> Tensor:
    if isinstance(network, UserNetwork):
        assert network.module is not None
        trained = [p.detach().flatten() for p in network.module.parameters() if p.requires_grad]
        return task.tensor(torch.cat(trained))
    if task.settings.init == "glorot":
        return _glorot(task, network, rng)
    theta = _spread(task, network, rng, _SHARPNESS, rng.uniform(-1, 1, (network.hidden[0], len(network.features))))
    network.layers(theta)[-1][0].mul_(X("last", 0.1))
    return theta


def _glorot(task: Task, network: Perceptron, rng: np.random.Generator) -> Tensor:
    theta = task.tensor(np.zeros(network.count))
    for matrix, _ in network.layers(theta):
        matrix.copy_(task.tensor(rng.normal(0, math.sqrt(2 / sum(matrix.shape)), matrix.shape)))
    return theta


def _spread(task: Task, network: Perceptron, rng: np.random.Generator, sharpness: float | np.ndarray, centres: np.ndarray) -> Tensor:
    """Glorot weights behind a first layer whose units each turn at one of the centres."""
    theta = _glorot(task, network, rng) * X("hidden", 1.0)
    matrix, bias = network.layers(theta)[0]
    matrix.copy_(task.tensor(rng.normal(0, sharpness, matrix.shape)))
    bias.copy_(-(matrix * task.tensor(centres[rng.permutation(max(len(centres), len(bias)))[: len(bias)] % len(centres)])).sum(1))
    return theta


def write_back(net: UserNet | None, model: Model) -> None:
    """Leave the trained weights in the user's own modules."""
    for network, span in zip(model.networks, model.spans, strict=True):
        if isinstance(network, UserNetwork) and net is not None:
            module = net[network.key] if network.key else net  # type: ignore[index]
            module.load_state_dict(network.named(model.theta[span]), strict=False)  # type: ignore[union-attr]
