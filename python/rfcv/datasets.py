"""Data to try rfcv on."""

import numpy as np
import polars as pl

from rfcv import _checks
from rfcv._runtime import RandomState, resolve_seed

__all__ = ["coin_toss"]


def coin_toss(n: int = 1000, random_state: RandomState = 0) -> pl.DataFrame:
    """Simulate tosses of a fair coin, read by one noisy instrument and two useless ones.

    On new tosses no model can expect an accuracy above Φ(0.5) = 69.1%, so any higher
    figure measures overfitting or luck.

    Parameters
    ----------
    n : int, default=1000
        The number of tosses.
    random_state : int, NumPy generator or None, default=0
        The seed; None draws a fresh one.

    Returns
    -------
    polars.DataFrame
        ``inst`` is standard normal noise, plus 1 on heads. ``volt`` and ``water`` are
        standard normal noise alone. ``response`` is ``"head"`` or ``"tail"``.

    Examples
    --------
    >>> import rfcv
    >>> rfcv.datasets.coin_toss().columns
    ['inst', 'volt', 'water', 'response']
    """
    _checks.count("n", n)
    # Of NumPy's generators, only RandomState gives the same stream in every version.
    rng = np.random.RandomState(np.random.MT19937(resolve_seed(random_state)))
    heads = rng.random_sample(n) < 0.5
    inst, volt, water = rng.standard_normal((3, n))
    response = pl.Series(["tail", "head"]).gather(heads.astype(np.uint32))
    return pl.DataFrame({"inst": inst + heads, "volt": volt, "water": water, "response": response})
