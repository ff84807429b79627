"""The arrays that pass to and from the core."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

type Codes = NDArray[np.uint32]
"""Numbers that count from 0: of rows, classes, groups or folds."""

type Report = Callable[[int], object] | None
"""A long call passes this function the number of steps that it has finished so far."""
