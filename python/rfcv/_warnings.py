"""Warnings that point at the caller's line, however deep in rfcv they arise."""

from __future__ import annotations

import sys
import warnings


class DataWarning(UserWarning):
    """The data is valid, but the model or its predictions may mislead."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("rfcv."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
