"""scikit-learn's estimator protocol, without importing scikit-learn until it asks."""

from __future__ import annotations

import copy
import difflib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar

_T = TypeVar("_T")
_LINE_WIDTH = 79


class UnavailableError(ValueError, AttributeError):
    """A model lacks what was asked of it. As an AttributeError, it makes `hasattr` false."""


def not_fitted(estimator: object) -> Exception:
    """The error for an unfitted model: scikit-learn's own, if anyone could be catching that."""
    loaded = sys.modules.get("sklearn.exceptions")
    kind: type[Exception] = UnavailableError if loaded is None else loaded.NotFittedError
    return kind(f"this {type(estimator).__name__} is not fitted yet; call fit first")


def clone(estimator: _T) -> _T:
    """An unfitted estimator with the same parameters; ours or anyone's."""
    if isinstance(estimator, type):
        raise TypeError(f"expected an estimator, not its class: write {estimator.__name__}()")
    copied: _T = _clone_value(estimator)
    return copied


def _clone_value(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | type):
        return value
    if hasattr(type(value), "__sklearn_clone__"):
        return value.__sklearn_clone__()
    if hasattr(type(value), "get_params"):
        return type(value)(**_clone_value(value.get_params(deep=False)))
    if type(value) is dict:
        return {key: _clone_value(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_clone_value, value))
    return copy.deepcopy(value)


def _read_defaults(kind: type) -> dict[str, Any]:
    """The constructor's parameters, in its order."""
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}


parameter_defaults: Callable[[type], dict[str, Any]] = functools.cache(_read_defaults)


class Estimator:
    """An object whose constructor stores its arguments as given, and does nothing else."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name.

        Parameters
        ----------
        deep : bool, default=True
            Also return those of nested estimators, as ``<parameter>__<name>``.
        """
        params = {name: getattr(self, name) for name in parameter_defaults(type(self))}
        if deep:
            for name, value in list(params.items()):
                if hasattr(type(value), "get_params"):
                    params |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, named as in `get_params`, and return this estimator."""
        known = parameter_defaults(type(self))
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}; {hint}")
            if inner:
                if not hasattr(params.get(name, getattr(self, name)), "set_params"):
                    raise ValueError(f"cannot set {key!r}: {name} is not an estimator")
                nested.setdefault(name, {})[inner] = value
        for name in params.keys() & known.keys():
            setattr(self, name, params[name])
        for name, inner_params in nested.items():
            getattr(self, name).set_params(**inner_params)
        return self

    def _changed_params(self) -> dict[str, str]:
        """The parameters that are not at their defaults, as source text."""
        defaults = parameter_defaults(type(self))
        # Compared as text, because `==` on an array or an expression is not a bool.
        texts = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        return {name: text for name, text in texts.items() if text != repr(defaults[name])}

    def __repr__(self) -> str:
        arguments = [f"{name}={text}" for name, text in self._changed_params().items()]
        line = f"{type(self).__name__}({', '.join(arguments)})"
        if len(line) <= _LINE_WIDTH and "\n" not in line:
            return line
        body = "".join(f"\n{argument}," for argument in arguments).replace("\n", "\n    ")
        return f"{type(self).__name__}({body}\n)"


def sklearn_tags(is_classifier: bool) -> Any:
    """What `__sklearn_tags__` returns for a model that takes missing values and text."""
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier" if is_classifier else "regressor",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags() if is_classifier else None,
        regressor_tags=None if is_classifier else RegressorTags(),
        input_tags=InputTags(allow_nan=True),
    )


def sklearn_routing(estimator: object) -> Any:
    """What `get_metadata_routing` returns: weights and groups are always wanted."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(estimator).__name__)
    request.fit.add_request(param="sample_weight", alias=True)
    request.fit.add_request(param="groups", alias=True)
    request.score.add_request(param="sample_weight", alias=True)
    return request
