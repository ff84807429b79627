"""scikit-learn's estimator protocol, and subclasses that override its methods.

scikit-learn is not imported until it asks. rfcv mostly reaches the trees without calling `fit` or
`predict`, so for a subclass that overrides them it has to call them, or else refuse.
"""

import copy
import difflib
import functools
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any, Self

from rfcv._fitted import UnavailableError
from rfcv._porting import ARGUMENTS

_LINE_WIDTH = 79
_ROUTED = {"fit": ("sample_weight", "groups"), "score": ("sample_weight",)}
PREDICTING = frozenset({"predict", "predict_proba"})
# These methods read the trees directly. Each is listed with the methods of a classifier whose
# overrides it would ignore.
_FROM_THE_TREES = {
    "predict_expr": PREDICTING,
    "permutation_importance": PREDICTING,
    "predict_proba_expr": {"predict_proba"},
    "partial_dependence": {"predict_proba"},
    "to_onnx": PREDICTING,
    **{f"shap_{form}": {"predict_proba"} for form in ("values", "frame", "expr", "explanation")},
}


class Estimator:
    """An object whose constructor stores its arguments as given, and does nothing else."""

    _estimator_type: Any
    """Either "classifier" or "regressor"."""
    _takes_several_targets = True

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
                hint = ARGUMENTS.get(name, hint)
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

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        is_classifier = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=True, multi_output=self._takes_several_targets),
            classifier_tags=ClassifierTags(multi_label=self._takes_several_targets)
            if is_classifier
            else None,
            regressor_tags=None if is_classifier else RegressorTags(),
            input_tags=InputTags(allow_nan=True, sparse=True),
        )

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn what to route here: by default, ``sample_weight`` and ``groups``."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        # scikit-learn's `clone` keeps an attribute of this name.
        if "_metadata_request" in vars(self):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method, names in _ROUTED.items():
            for name in names:
                getattr(request, method).add_request(param=name, alias=True)
        return request

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say what scikit-learn's metadata routing passes to `fit`, and return this estimator.

        For each of ``sample_weight`` and ``groups``, True (the default) asks for it, False
        declines it, None makes passing it an error, and a string is the name to take it from.
        """
        return self._set_request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As `set_fit_request`, for the ``sample_weight`` of `score`."""
        return self._set_request("score", requests)

    def _set_request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        known = parameters_of(getattr(self, method)).keys() | _ROUTED[method]
        request = self.get_metadata_routing()
        for name, alias in requests.items():
            if name not in known:
                raise TypeError(f"{type(self).__name__}.{method} takes no {name!r} to request")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self


def not_fitted(estimator: object) -> Exception:
    """The error for an unfitted model. It is scikit-learn's own if that library is loaded."""
    loaded = sys.modules.get("sklearn.exceptions")
    kind: type[Exception] = UnavailableError if loaded is None else loaded.NotFittedError
    return kind(f"this {type(estimator).__name__} is not fitted yet; call fit first")


def clone[T](estimator: T) -> T:
    """An unfitted estimator with the same parameters. It may be another library's."""
    if isinstance(estimator, type):
        raise TypeError(f"expected an estimator, not its class: write {estimator.__name__}()")
    copied: T = _clone_value(estimator)
    return copied


def _clone_value(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | type):
        return value
    if hasattr(type(value), "__sklearn_clone__"):
        return value.__sklearn_clone__()
    if hasattr(type(value), "get_params"):
        copied = type(value)(**_clone_value(value.get_params(deep=False)))
        if isinstance(value, Estimator):
            kept = vars(value).keys() & {"_metadata_request", *_passed_on(type(value))}
            vars(copied).update({name: _clone_value(vars(value)[name]) for name in kept})
        return copied
    if type(value) is dict:
        return {key: _clone_value(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_clone_value, value))
    return copy.deepcopy(value)


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A user's annotations may name what only a type checker imports, so they stay unevaluated."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _read_defaults(kind: type) -> dict[str, Any]:
    """The constructor's parameters, in its order."""
    parameters = parameters_of(kind).values()
    return {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}


parameter_defaults: Callable[[type], dict[str, Any]] = functools.cache(_read_defaults)


def _passed_on(kind: type) -> set[str]:
    """The parameters of rfcv's class that a subclass's constructor takes as `**kwargs`."""
    base = next(each for each in kind.__mro__ if each.__module__.startswith("rfcv."))
    if base is kind or all(p.kind is not p.VAR_KEYWORD for p in parameters_of(kind).values()):
        return set()
    return parameter_defaults(base).keys() - parameter_defaults(kind).keys()


def overrides(estimator: object) -> set[str]:
    """Which of `fit`, `predict` and `predict_proba` a subclass has replaced.

    An override that is now running does not count. It may call `score` or `cross_validate` on its
    own model, and calling it back would recurse without end.
    """
    kind = type(estimator)
    replaced = [name for name in ("fit", *PREDICTING) if is_replaced(kind, name)]
    return {name for name in replaced if not _is_running(getattr(kind, name))}


def is_replaced(kind: type, method: str) -> bool:
    owner = next((each for each in kind.__mro__ if method in vars(each)), None)
    return owner is not None and not owner.__module__.startswith("rfcv.")


def _is_running(method: Any) -> bool:
    """Whether `method` is on this thread's call stack."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    frame = sys._getframe()
    while frame.f_code is not code:
        if frame.f_back is None:
            return False
        frame = frame.f_back
    return True


def refuse_to_bypass(estimator: Any, method: str) -> None:
    """Raises if `method` would describe the trees where the subclass predicts something else."""
    # A subclass that has its own version of the method knows what the trees give.
    if method not in _FROM_THE_TREES or is_replaced(type(estimator), method):
        return
    is_classifier = estimator._estimator_type == "classifier"
    needed = _FROM_THE_TREES[method] if is_classifier else {"predict"}
    if bypassed := sorted(overrides(estimator) & needed):
        name = type(estimator).__name__
        raise TypeError(
            f"{method} works on the trees alone, so it would ignore {name}.{bypassed[0]}. Use a "
            "tool that calls that method, such as map_batches, sklearn.inspection or "
            f"shap.KernelExplainer; or define {method} in {name}, where it may call super()"
        )
