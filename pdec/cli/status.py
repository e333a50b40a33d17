"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OUT_OF_DATE = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130  # these two as a shell reports the signal
    BROKEN_PIPE = 141
