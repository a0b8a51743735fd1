"""XGBoost, imported on first use. It takes a second, which listing the plugins should not."""

from typing import Any

from fdiv.support.extras import import_library


def boosting_library() -> Any:
    return import_library("xgboost", "pip install xgboost, and on macOS brew install libomp")
