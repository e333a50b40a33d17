"""CUDA graphs: the many small kernels of a step are recorded once, and then launched as one."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

Function = Callable[[Tensor], Tensor]

_EAGER_CALLS = 3  # they warm the libraries up, and spare the recording of a function that is seldom called


def replayed(function: Function) -> Function:
    """The same function, which on CUDA becomes a graph if it can.

    Its argument keeps one shape, and all else that it reads stays alive and the same. Its result has no gradient.
    On CUDA no other thread may use the device meanwhile, since PyTorch's watch for synchronisation is global.
    """
    calls, current = 0, function

    def call(theta: Tensor) -> Tensor:
        nonlocal calls, current
        if not theta.is_cuda or theta.requires_grad:
            return function(theta)
        calls += 1
        if calls == _EAGER_CALLS + 1:
            current = _recorded(function, theta) or function
        return current(theta)

    return call


def _recorded(function: Function, theta: Tensor) -> Function | None:
    argument, stream = theta.clone(), _side_stream(theta.device)
    stream.wait_stream(torch.cuda.current_stream(theta.device))
    try:
        # The stream is entered here too, because `torch.cuda.graph` does not leave it after a failure.
        with torch.cuda.device(theta.device), torch.cuda.stream(stream):
            with _refusing_to_synchronise():  # a failed capture can leave CUDA unusable, and a failed rehearsal cannot
                function(argument)
            graph = torch.cuda.CUDAGraph()
            with _no_collection(), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = function(argument).detach()
    except RuntimeError:
        return None
    finally:
        torch.cuda.current_stream(theta.device).wait_stream(stream)

    def replay(theta: Tensor) -> Tensor:
        argument.copy_(theta)
        graph.replay()
        return result.clone()

    return replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all graphs, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)


@contextmanager
def _refusing_to_synchronise() -> Iterator[None]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


@contextmanager
def _no_collection() -> Iterator[None]:
    """To free an earlier graph during a capture would spoil the capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
