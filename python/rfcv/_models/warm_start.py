"""Adding trees to a fitted forest, so that it becomes the forest of one larger fit."""

from dataclasses import replace

from rfcv import _core
from rfcv._fit import FitSpec, Problem
from rfcv._fitted import Fitted


class WarmStart:
    """What a fit with ``warm_start=True`` takes over from the `earlier` one, if there was any.

    Trees are kept only if the earlier fit left a fingerprint of its data. Otherwise they are grown
    again and compared, which shows whether the data and the settings are the same.
    """

    def __init__(
        self, earlier: Fitted | None, problem: Problem, spec: FitSpec, n_threads: int
    ) -> None:
        encoded = problem.encoded(spec.columns, n_threads)
        self._earlier, self._fingerprint = earlier, encoded.dataset.fingerprint(n_threads)
        self.grown: list[_core.Forest] = []
        if earlier is None:
            return
        if spec.params.n_trees < earlier.forest.n_trees:
            raise ValueError(
                f"warm_start=True only adds trees, and n_estimators={spec.params.n_trees} is fewer "
                f"than the forest's {earlier.forest.n_trees}; raise it, or set warm_start=False"
            )
        if earlier.draw is not None and not spec.params.has_same_trees_as(earlier.draw[0]):
            raise _differs("other settings")
        if earlier.fingerprint not in (None, self._fingerprint):
            raise _differs("other data")
        if earlier.schema.feature_names != encoded.schema.feature_names:
            raise _differs("other columns")
        if earlier.fingerprint is not None:
            self.grown = [earlier.forest]

    def completed(self, fitted: Fitted) -> Fitted:
        if self._earlier and not self.grown and not fitted.forest.starts_with(self._earlier.forest):
            raise _differs("other data or settings")
        return replace(fitted, fingerprint=self._fingerprint)


def seed_of(earlier: Fitted) -> int:
    """The seed that the earlier fit drew."""
    if earlier.draw is None:
        raise ValueError(
            "warm_start=True needs the forest's seed, which a saved file has only if random_state "
            "was a number; set warm_start=False to fit anew"
        )
    return earlier.draw[0].seed


def _differs(what: str) -> ValueError:
    return ValueError(
        f"warm_start=True adds trees to the forest, but it was fitted with {what}. Its out-of-bag "
        "figures would then be wrong; change only n_estimators, or set warm_start=False"
    )
