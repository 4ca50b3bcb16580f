"""Fast 3-D convolutional networks on a CPU. `voxgrad.torch` brings the kernels to PyTorch."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .models import Error, OnnxModel, OnnxPort, PredictedFile, PredictedStructure, Prediction, Segmenter, Volume

__all__ = ["Error", "OnnxModel", "OnnxPort", "PredictedFile", "PredictedStructure", "Prediction", "Segmenter", "Volume"]


def __getattr__(name: str) -> object:
    """Loads the models on first use, so that a PyTorch program does not get their libraries: OpenMP and protobuf."""
    if name not in __all__:
        raise AttributeError(f"module 'voxgrad' has no attribute {name!r}")
    from . import models

    return getattr(models, name)
