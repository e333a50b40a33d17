"""How training uses the processor's cores.

The libraries' own threads spin while they wait, which made small steps ten times slower as soon as anything else was
running. So they are held to one thread, and the large products are split over a pool whose threads sleep.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import threadpool_limits

CORES = torch.get_num_threads()


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,))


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
    with torch_threads(1), threadpool_limits(1, "blas"):
        yield
