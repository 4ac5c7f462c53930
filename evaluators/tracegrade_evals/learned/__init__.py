"""The `learned` evaluator, its model file, and the features that training and scoring share."""

from tracegrade_evals.learned.evaluator import Learned
from tracegrade_evals.learned.features import COUNTS, GROUPS, Features, features_of
from tracegrade_evals.learned.model import FORMAT, CountWeight, GroupWeights, Model, Training, read_model

__all__ = [
    "COUNTS",
    "FORMAT",
    "GROUPS",
    "CountWeight",
    "Features",
    "GroupWeights",
    "Learned",
    "Model",
    "Training",
    "features_of",
    "read_model",
]
