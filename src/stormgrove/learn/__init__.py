"""Splits, learners, tuning, selection, calibration and the model file."""

from .calibration import recalibrate
from .climatology import CLIMATOLOGIES, climatology, possible_climatologies
from .components import Calibrator, Component, Linear
from .data import TrainingData, choose_features
from .distribution import QUANTILES, Distribution
from .fitting import fit_model
from .folds import Fold, Folds, UnsplittableError
from .learners import check_learner
from .model import FEATURE_LEVELS, FallbackWarning, Model
from .model_file import describe_model, is_model_file, load_model
from .place_splits import hold_out_sites
from .planning import Plan, plan_learners
from .splits import inner_folds, make_folds
from .target import Target

__all__ = [
    "CLIMATOLOGIES",
    "FEATURE_LEVELS",
    "QUANTILES",
    "Calibrator",
    "Component",
    "Distribution",
    "FallbackWarning",
    "Fold",
    "Folds",
    "Linear",
    "Model",
    "Plan",
    "Target",
    "TrainingData",
    "UnsplittableError",
    "check_learner",
    "choose_features",
    "climatology",
    "describe_model",
    "fit_model",
    "hold_out_sites",
    "inner_folds",
    "is_model_file",
    "load_model",
    "make_folds",
    "plan_learners",
    "possible_climatologies",
    "recalibrate",
]
