"""A fitted model as an ONNX graph. This package needs `onnx`, so it is imported on first use."""

try:
    import onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "to_onnx needs onnx, which is rfcv's onnx extra: pip install onnx", name=error.name
    ) from error

from rfcv._io.onnx.model import to_onnx

__all__ = ["to_onnx"]
