"""A fitted model in a notebook."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from rfcv._data import spell_left_out
from rfcv._display import _html, _text
from rfcv._models._base import Model
from rfcv._models._fitted import Fitted
from rfcv._models._out_of_bag import OutOfBag
from rfcv._models._protocol import UnavailableError

_NAMES_SHOWN = 15


class Displaying(Model):
    """What a model was fitted on, how large it grew, and how it does out of bag."""

    def _repr_html_(self) -> str | None:
        fitted = self._fitted
        if fitted is None:
            return None
        return _html.report(
            _html.heading(type(self).__name__),
            _html.facts(self._facts(fitted)),
            self._preview(),
        )

    def _preview(self) -> list[str]:
        return []

    def _facts(self, fitted: Fitted) -> dict[str, str]:
        forest, names = fitted.forest, fitted.schema.feature_names
        size = f"{forest.n_leaves:,} {'leaf' if forest.n_leaves == 1 else 'leaves'}"
        facts = {
            "parameters": _text.settings(self._changed_params()) or "defaults",
            _text.counted(forest.n_trees, "tree"): f"{size}, depth {forest.depth():,}",
            _text.counted(len(names), "feature"): _first_of(names),
        }
        if fitted.schema.left_out:
            facts["left out"] = spell_left_out(fitted.schema.left_out)
        if (classes := fitted.classes) is not None:
            facts[f"{len(classes):,} class{'es' * (len(classes) > 1)}"] = _first_of(classes.names)
        if fitted.oob is not None:
            # A loaded model has no figures for a threshold that was set later.
            with contextlib.suppress(UnavailableError):
                scores = OutOfBag(fitted, self._threshold(fitted)).metrics
                spelled = (f"{name} {_text.number_format([v])(v)}" for name, v in scores.items())
                facts["out-of-bag"] = ", ".join(spelled)
        return facts


def _first_of(names: Sequence[str]) -> str:
    shown = ", ".join(_text.one_line(name, 40) for name in names[:_NAMES_SHOWN])
    return shown + f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
