"""Trains a generated module. It knows a problem by that module alone."""

from pdec.runtime.approximation import Approximation
from pdec.runtime.batches import sample
from pdec.runtime.training import Outcome, Progress, train

__all__ = ["Approximation", "Outcome", "Progress", "sample", "train"]
