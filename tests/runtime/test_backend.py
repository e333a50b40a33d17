"""Threads, the choice of a device, and the kernel cache. There is no GPU here: all that concerns one is injected."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import pdec
from pdec.runtime.backend import cluster, devices, kernels, threads
from pdec.runtime.solvers.gauss_newton import GaussNewton
from pdec.runtime.task import Task
from pdec.settings import Settings
from tests.support.runs import FEW_STEPS, HEAT, ROD

LARGE = {"width": 64, "points": 2000}
FORKING = f"""
import os, signal, torch, pdec
torch.set_num_threads(2)
def train():
    pdec.train({HEAT!r}, width=20, points=1500, steps=1, tolerance=0)
train()
if os.fork() == 0:
    signal.alarm(60)
    train()
    os._exit(0)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="processes cannot fork here")
def test_a_forked_child_trains_after_its_parent_has():
    done = subprocess.run([sys.executable, "-c", FORKING], env=os.environ | {"OMP_NUM_THREADS": "2"}, timeout=200)
    assert done.returncode == 0


@pytest.mark.parametrize("count", [1, 3])
def test_training_uses_the_threads_that_are_allowed_when_it_begins(count):
    seen = []
    with threads.torch_threads(count):
        pdec.train(ROD, callbacks=lambda _: seen.append(threads.cores()), **FEW_STEPS)
    assert set(seen) == {count}


@pytest.mark.parametrize(
    ("settings", "count"), [({}, 1), (FEW_STEPS, 1), (FEW_STEPS | {"width": 64, "depth": 4, "optimizer": "adam"}, 3)]
)
def test_only_a_large_network_is_evaluated_on_several_threads(settings, count):
    solution, seen = pdec.train(ROD, **settings), set()
    solution.approximation.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    with threads.torch_threads(3):
        solution(x=0.5), solution.evaluate("u_x", x=0.5), solution.plot()
        assert (seen, torch.get_num_threads()) == ({count}, 3)


@pytest.fixture
def gpus(monkeypatch):
    """Two cards that work."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(devices, "_try_kernels", lambda device: None)


def device_of(net=None, **settings):
    return Task(pdec.compile(ROD), Settings(**settings), {}, net).device


def test_a_gpu_is_chosen_only_for_a_large_job(gpus):
    assert device_of().type == "cpu" and device_of(net=nn.Linear(1, 1)).type == "cpu"
    assert device_of(**LARGE).type == "cuda" and device_of(net=nn.Linear(300, 300)).type == "cuda"
    assert device_of(device="cuda").type == "cuda"
    assert all(part["points"].is_cpu for part in pdec.sample(ROD, **LARGE).values())


def test_a_card_without_kernels_is_passed_over_or_refused(gpus, monkeypatch):
    def fail(device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nadvice")

    monkeypatch.setattr(devices, "_try_kernels", fail)
    assert device_of(**LARGE).type == "cpu"
    with pytest.raises(pdec.InputError, match="cannot train on `cuda`: .* no kernel image"):
        device_of(device="cuda")


def test_mps_is_refused_even_where_there_is_one(monkeypatch):
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    with pytest.raises(pdec.InputError, match="lacks double precision"):
        pdec.train(ROD, device="mps", dtype="float32", **FEW_STEPS)


def test_a_device_out_of_memory_is_a_message(monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(GaussNewton, "step", exhaust)
    with pytest.raises(pdec.InputError, match="ran out of memory"):
        pdec.train(ROD, **FEW_STEPS)


@pytest.mark.parametrize("processes, backend", [(2, "nccl"), (3, "gloo")])
def test_processes_that_share_a_gpu_do_without_nccl(processes, backend, gpus, monkeypatch):
    def card(rank):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        return devices.choose_device("cuda", True)

    cards = [card(rank) for rank in range(processes)]
    group = SimpleNamespace(is_nccl_available=lambda: True, new_group=lambda backend: backend)
    group.destroy_process_group, group.get_world_size = id, lambda: processes
    monkeypatch.setattr(cluster, "dist", group)
    monkeypatch.setattr(cluster, "_hosts", SimpleNamespace(get=lambda: "gloo"))
    monkeypatch.setattr(cluster, "_gpu_identity", str)
    monkeypatch.setattr(cluster, "gathered", lambda _: list(map(str, cards)))
    with cluster.on_device(cards[0]):
        assert cluster._group_for(SimpleNamespace(is_cpu=False)) == backend


def test_a_lost_contact_keeps_its_cause():
    message = "NCCL error in: NCCLUtils.cpp\nLast error:\nDuplicate GPU detected\nException raised from f\nframe #0"
    with pytest.raises(pdec.InputError, match="Last error: Duplicate GPU detected") as caught, cluster._contact():
        raise RuntimeError(message)
    assert "frame" not in str(caught.value)


def test_processors_with_other_instructions_share_no_compiled_code(monkeypatch, tmp_path):
    """Neither pdec's kernel nor Inductor's own cache is found from the other processor."""
    folders = []
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("torch._inductor.compile", lambda *_: folders.append(os.environ["TORCHINDUCTOR_CACHE_DIR"]))
    monkeypatch.setattr(kernels, "_loaded", lambda link: folders.append(str(link.parent)) or link.stat())
    for present in (True, False):
        monkeypatch.setattr(kernels, "_kernels", {})
        monkeypatch.setattr("torch.cpu.get_capabilities", lambda present=present: {"avx512_f": True, "sha": present})
        kernels.compiled(lambda x: [x + 1], [torch.ones(1)])
    assert len(folders) == 4 and not set(folders[:2]) & set(folders[2:])
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(tmp_path)


class Fourier(nn.Module):
    def __init__(self, seed):
        super().__init__()
        self.register_buffer("waves", torch.randn(1, 8, generator=torch.Generator().manual_seed(seed)))
        self.last = nn.Linear(8, 1)

    def forward(self, features):
        return self.last(torch.sin(features @ self.waves + 1))


def test_the_buffers_of_a_users_network_follow_the_solution():
    solution = pdec.train(ROD, net=Fourier(0), steps=2, tolerance=0)
    points = torch.linspace(0, 1, 5, dtype=torch.float64)[:, None]
    double, single = solution(points), solution.to(torch.float32)(points.float())
    assert single.dtype == torch.float32
    np.testing.assert_allclose(single.detach(), double.detach(), atol=1e-3)


def test_the_buffers_of_a_users_network_are_stored_with_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("pdec.api.reporting.write_report", lambda outcome, folder: [])
    solution = pdec.train(ROD, net=Fourier(0), steps=2, tolerance=0, out=tmp_path / "run")
    assert pdec.load(tmp_path / "run", net=Fourier(1))(x=0.3)["u"] == pytest.approx(solution(x=0.3)["u"], rel=1e-12)
