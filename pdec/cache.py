"""What is slow to build from the package's own files, kept beside its bytecode for the next process."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

_FOLDER = Path(cache_from_source(__file__)).parent


def cached(name: str, inputs: object, build: Callable[[], bytes]) -> bytes:
    """The result of `build`, which must depend on nothing but the `inputs`."""
    path, key = _FOLDER / f"{name}.{sys.implementation.cache_tag}.cache", repr((sys.version, inputs)).encode()
    with suppress(OSError, zlib.error):  # zlib's checksum tells a file that two processes wrote at once
        if (stored := zlib.decompress(path.read_bytes())).startswith(key):
            return stored.removeprefix(key)
    built = build()
    with suppress(OSError):
        _FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(key + built))
    return built
