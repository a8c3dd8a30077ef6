"""Each learner's own settings, and the papers' values for them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .base import Settings

Share = Annotated[float, Field(ge=1e-9, le=1)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Penalty = Annotated[float, Field(ge=0, le=1e12)]


class ForestOptions(Settings):
    """`settings` of the forest, named as in scikit-learn."""

    n_estimators: Count = 200
    """Trees."""
    max_depth: Count = 15
    """Splits from the root to the deepest leaf."""
    min_samples_leaf: Count = 20
    """Fewest rows in a leaf."""
    min_samples_split: int = Field(2, ge=2)
    """Fewest rows in a node that is split."""
    max_features: Count | Share | Literal["sqrt", "log2"] | None = None
    """Features tried at each split, or their share. By default the square root for events and a third for
    amounts."""
    criterion: Literal["entropy", "gini"] = "entropy"
    """For events. Amounts use squared error."""
    bootstrap: bool = True
    """Whether each tree draws its own rows."""
    max_samples: Share = 1.0
    """The share of rows that each tree draws."""


class BoostingOptions(Settings):
    """`settings` of XGBoost, under its own names."""

    n_estimators: Count = 300
    """Rounds."""
    max_depth: int = Field(6, ge=1, le=30)
    """Splits from the root to the deepest leaf."""
    learning_rate: Share = 0.05
    """The share of each tree's step that is taken."""
    subsample: Share = 1.0
    """The share of rows in each round."""
    colsample_bytree: Share = 1.0
    """The share of features for each tree."""
    colsample_bylevel: Share = 1.0
    """The share of those for each level."""
    colsample_bynode: Share = 1.0
    """The share of those for each split."""
    min_child_weight: Penalty = 1.0
    """The least weight in a leaf."""
    gamma: Penalty = 0.0
    """The least gain of a split."""
    reg_lambda: Penalty = 1.0
    """The penalty on squared leaf values."""
    reg_alpha: Penalty = 0.0
    """The penalty on absolute leaf values."""
    early_stopping_rounds: Count | None = None
    """Choose the number of rounds on an inner fold, giving up after this many without a gain."""


class LinearOptions(Settings):
    """`settings` of logistic regression and the Gaussian GLMs."""

    penalty: Penalty = 1e-3
    """The ridge penalty on the coefficients of standardised features."""


class BestOptions(Settings):
    """`settings` of `best`."""

    derive: bool = True
    """Whether to add features from time and place."""
    neighbours: bool = True
    """Whether to add means over neighbouring sites, where the table is a complete panel."""


OPTIONS: dict[str, type[Settings]] = {
    "best": BestOptions,
    "forest": ForestOptions,
    "xgboost": BoostingOptions,
    "logistic": LinearOptions,
    "glm-identity": LinearOptions,
    "glm-log": LinearOptions,
}

PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("road", "forest"): {
        "settings": {
            "n_estimators": 500,
            "max_depth": 20,
            "min_samples_leaf": 5,
            "min_samples_split": 8,
            "max_features": 5,
        },
        "class_weight": "balanced",
        "calibration": "isotonic",
    },
    ("severe", "forest"): {
        "settings": {"n_estimators": 200, "max_depth": 15, "min_samples_leaf": 20, "max_features": "sqrt"},
        "calibration": "none",
    },
    ("gust", "forest"): {
        "settings": {
            "n_estimators": 276,
            "max_depth": 14,
            "min_samples_leaf": 1,
            "min_samples_split": 13,
            "max_samples": 0.18,
            "max_features": 1.0,
        }
    },
    ("gust", "xgboost"): {
        "settings": {
            "n_estimators": 277,
            "max_depth": 6,
            "learning_rate": 0.04,
            "subsample": 0.6,
            "min_child_weight": 45,
            "gamma": 12,
            "reg_lambda": 28,
            "colsample_bytree": 0.82,
            "colsample_bylevel": 0.75,
            "colsample_bynode": 0.78,
        }
    },
    ("gust", "glm-identity"): {},
    ("gust", "glm-log"): {},
    ("cells", "xgboost"): {
        "settings": {
            "n_estimators": 558,
            "max_depth": 3,
            "learning_rate": 0.05,
            "subsample": 0.5,
            "colsample_bytree": 0.5,
        },
        "calibration": "none",
    },
}
