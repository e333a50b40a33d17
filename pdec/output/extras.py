"""Libraries that only exporting needs."""

from importlib import import_module
from typing import Any

from pdec.errors import InputError


def export_library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        hint = 'install the export extra: pip install ".[export]" in pdec\'s folder'
        raise InputError(f"this format needs the package `{name}`", hint=hint) from None
