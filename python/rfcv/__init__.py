"""Fast, exact CART trees, random forests and cross-validation for polars and NumPy."""

from rfcv import datasets
from rfcv._core import __version__

__all__ = [
    "__version__",
    "datasets",
]
