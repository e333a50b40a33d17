"""The modes of PyTorch and of the interpreter that the API's entry points run in."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch
from torch import nn

# Held during pdec's own freeze, and for good once the program's is seen: to count frozen objects is a pass over them.
_FROZEN = Lock()


@contextmanager
def outside_inference_mode() -> Iterator[None]:
    """Within it every derivative would silently be zero. Results still carry no graph where the caller wants none."""
    wanted = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(wanted):
        yield


def copy_inference_tensors(owner: Any) -> None:
    """Give a module that was built in inference mode, or a mapping of them, tensors that autograd accepts."""
    if isinstance(owner, Mapping):
        for part in owner.values():
            copy_inference_tensors(part)
    copies: dict[torch.Tensor, torch.Tensor] = {}  # so that shared weights stay shared
    for module in owner.modules() if isinstance(owner, nn.Module) else ():
        for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
            if tensor.is_inference():
                copy = tensor.detach().clone()
                copy = nn.Parameter(copy, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else copy
                setattr(module, name, copies.setdefault(tensor, copy))


@contextmanager
def collecting_only_new_objects() -> Iterator[None]:
    """A pass over all of PyTorch and SymPy takes longer than a small solve. A program's own freeze is left alone."""
    if not _FROZEN.acquire(blocking=False) or gc.get_freeze_count():
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        _FROZEN.release()
