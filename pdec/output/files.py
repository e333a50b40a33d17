"""Writing a file so that it is either whole or as it was before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pdec.errors import InputError

_PARTIAL = ".partial-"


@contextmanager
def writing(path: Path, hint: str | None = None) -> Iterator[None]:
    """Report a full disk or a missing permission against the path that the user knows."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as fault:
        raise InputError(f"cannot write {path}: {fault.strerror or fault}", hint=hint) from None


@contextmanager
def replacing(path: Path, hint: str | None = None) -> Iterator[Path]:
    """Give a path to write to, with the same suffix, which becomes `path` once it is complete and on the disk."""
    with writing(path, hint):
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            yield path
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{_PARTIAL}{os.getpid()}{path.suffix}")
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def is_partial(path: Path) -> bool:
    """Whether this is what a killed process left of a file."""
    return path.name.startswith(_PARTIAL)
