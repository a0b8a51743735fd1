"""XGBoost, imported on first use. It takes a second, which listing the plugins should not."""

from typing import Any


def boosting_library() -> Any:
    import xgboost

    return xgboost
