"""Levels and labels in new rows that a fitted model does not know."""

import re
import unicodedata
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import Advice, listed
from rfcv._data.dtypes import plain_level
from rfcv._data.labels import Labels
from rfcv._data.schema import Respelled, Schema
from rfcv._runtime import DataWarning, warn

_NUMBER = re.compile(r"([-+]?)0*(\d+?)(?:\.0*|(\.\d*?[1-9])0*)?")


class KnownLevels:
    """Compares the levels in new rows with those of a model."""

    def __init__(self, schema: Schema, forest: _core.Forest) -> None:
        self._schema, self._forest = schema, forest
        self._levels: dict[int, _Levels] = {}

    def check(self, source: _core.Source, features: list[int], advice: Advice) -> Respelled:
        """Warns of or refuses unseen levels, and returns the other spellings of known ones."""
        found = {feature: self._check_feature(source, feature, advice) for feature in features}
        return {feature: respelled for feature, respelled in found.items() if respelled}

    def respelled(self, feature: int, texts: list[str]) -> dict[str, str]:
        """Maps each of `texts` that is another spelling of a known level to that level."""
        known = self._levels_of(feature)
        plain = {text: plain_level(text) for text in texts if text not in known.exact}
        return {text: known.by_plain[key] for text, key in plain.items() if key in known.by_plain}

    def _levels_of(self, feature: int) -> _Levels:
        if feature not in self._levels:
            self._levels[feature] = _Levels(_core.feature_levels(self._forest, feature))
        return self._levels[feature]

    def _check_feature(self, source: _core.Source, feature: int, advice: Advice) -> dict[str, str]:
        known, name = self._levels_of(feature), self._schema.feature_names[feature]
        texts, codes = source.levels(feature)
        counts = np.bincount(codes, minlength=len(texts))[: len(texts)].tolist()
        respelled = self.respelled(feature, texts)
        # These map each unseen text to its number of rows.
        alike: dict[str, int] = {}
        new: dict[str, int] = {}
        for text, n_rows in zip(texts, counts, strict=True):
            if text not in known.exact and text not in respelled:
                (alike if _loose_spelling(text) in known.by_loose else new)[text] = n_rows

        if alike:
            text, n_alike = next(iter(alike)), sum(alike.values())
            level = known.by_loose[_loose_spelling(text)]
            is_number = _NUMBER.fullmatch(text.strip()) is not None
            message = (
                f"column {name!r} has {text!r} where the model knows {level!r}. In {n_alike:,} of "
                f"{sum(counts):,} rows it differs so from a known level, and would count as "
                f"unseen; {advice.to_text.format(name) if is_number else 'spell it as in training'}"
            )
            if 2 * n_alike > sum(counts):
                raise ValueError(message)
            warn(message.replace("would count", "counts", 1), DataWarning)
        elif 2 * sum(new.values()) > sum(counts):
            shown = self._schema.spell_levels(feature, list(new)[:3])
            warn(
                f"column {name!r} is mostly levels that the model never saw, such as "
                f"{listed(shown)}, so it adds little to these predictions",
                DataWarning,
            )
        return respelled


def check_labels(known: Labels, found: Labels, counts: NDArray[np.intp], what: str) -> None:
    """Refuses test labels that seem to be the model's classes, spelled or coded differently.

    `found` starts with the `known` classes, and `counts` is the number of test rows of each label.
    """
    classes, new = known.values.tolist(), found.values[len(known) :].tolist()
    if not new:
        return

    def letters(label: object) -> object:
        return _loose_spelling(label).strip(" .,;:!'\"") if isinstance(label, str) else label

    is_alike = not set(map(letters, classes)).isdisjoint(map(letters, new))
    if is_alike or not counts[: len(known)].any():
        raise ValueError(
            f"{what} has the labels {listed(new)}, but the model's classes are {listed(classes)}; "
            "spell them as in training"
        )


def _loose_spelling(text: str) -> str:
    """Normalises case, spacing and the spelling of a number, to find near matches."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    number = _NUMBER.fullmatch(text)
    return text if number is None else "".join(number.groups("")).lstrip("+")


class _Levels:
    """One feature's levels, indexed when first needed."""

    def __init__(self, texts: list[str]) -> None:
        self.exact = frozenset(texts)
        self._texts = texts

    @cached_property
    def by_plain(self) -> dict[str, str]:
        return {plain_level(text): text for text in self._texts}

    @cached_property
    def by_loose(self) -> dict[str, str]:
        return {_loose_spelling(text): text for text in self._texts}
