"""The arrays that pass to and from the core."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

Codes: TypeAlias = NDArray[np.uint32]
"""Numbers that count from 0: of rows, classes, groups or folds."""

Report: TypeAlias = Callable[[int], object] | None
"""A long call passes this function the number of steps that it has finished so far."""
