"""How training uses the processor's cores.

The libraries' own threads spin while they wait, which made small steps ten times slower as soon as anything else was
running. So they are held to one thread, and the large products are split over a pool whose threads sleep.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from pdec.runtime.backend import deadline
from pdec.runtime.tuning import FEW, LARGE_STEP

_T = TypeVar("_T")
_R = TypeVar("_R")

_granted: ContextVar[int | None] = ContextVar("granted", default=None)


def cores() -> int:
    """The threads that the program allows PyTorch, or allowed it when training began."""
    return _granted.get() or torch.get_num_threads()


def each(function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    """The function of every item, on all cores."""
    moment = deadline.current()

    def timed(item: _T) -> _R:
        with deadline.until(moment):
            deadline.check()
            return function(item)

    nested = threading.current_thread().name.startswith(__name__)  # the pool would wait for itself
    return list((pool(cores()).map if cores() > 1 and len(items) > 1 and not nested else map)(timed, items))


def is_large(weights: int) -> bool:
    """With few weights the interpreter does most of the work, and threads only wait for it."""
    return weights * FEW > LARGE_STEP


def each_if_large(weights: int, function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    return each(function, items) if is_large(weights) else [*map(function, items)]


@cache
def pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, __name__, initializer=_prepare_thread)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def one_library_thread() -> Iterator[None]:
    _prepare_for_forks()
    token = _granted.set(cores())
    try:
        with torch_threads(1), _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _granted.reset(token)


@cache
def _libraries() -> ThreadpoolController:
    """The search for them takes milliseconds. Those that training uses are loaded with its modules."""
    return ThreadpoolController()


def _prepare_thread() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)


@cache
def _prepare_for_forks() -> None:
    """A forked child has none of its parent's threads, neither the pool's nor OpenMP's, and would wait for them."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=pool.cache_clear)
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
