"""Trains a generated module. It knows a problem by that module alone."""

from pdec.runtime.approximation import Approximation
from pdec.runtime.batches import sample
from pdec.runtime.results import Outcome, Progress
from pdec.runtime.training import train

__all__ = ["Approximation", "Outcome", "Progress", "sample", "train"]
