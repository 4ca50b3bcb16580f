"""Segmenter and OnnxModel, as in C++, on NumPy arrays."""

import importlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_models: Any = importlib.import_module("voxgrad._models")

AnyPath = str | os.PathLike[str]
TaskProgress = Callable[[str, float], object]

Error: type[RuntimeError] = _models.Error


class Volume(NamedTuple):
    data: NDArray[Any]  # (C, D, H, W), with the scan's x axis last
    affine: NDArray[np.float64]  # from a voxel's (x, y, z, 1) to millimetres, as in nibabel


class PredictedStructure(NamedTuple):
    label: int
    name: str
    ml: float
    doubt: float


class Prediction(NamedTuple):
    mask: Volume
    probabilities: Volume  # a channel for each of `class_labels()`
    structures: list[PredictedStructure]
    doubt: float


class PredictedFile(NamedTuple):
    image: Path
    mask: Path | None  # None if it failed
    problem: str  # why it failed
    probabilities: Path | None
    structures: list[PredictedStructure]
    doubt: float
    skipped: bool  # the folder already had its mask from this model


class OnnxPort(NamedTuple):
    name: str
    shape: list[int]  # -1 for a free axis
    dtype: str


def _clean(values: ArrayLike, dtype: str) -> NDArray[Any]:
    """The values as the library takes them, whatever their strides, byte order and alignment."""
    return np.require(np.asarray(values).astype(dtype, casting="same_kind", copy=False), requirements=["C", "A"])


class Segmenter:
    """A model that `voxseg train` made. Several runs are averaged. Threads may use it at once."""

    def __init__(
        self, run: AnyPath | Sequence[AnyPath], *, mirror: bool = False, on_task_progress: TaskProgress | None = None
    ) -> None:
        runs = [run] if isinstance(run, str | os.PathLike) else list(run)
        self._model = _models.Segmenter.open(runs, mirror, on_task_progress or (lambda task, fraction: None))

    @classmethod
    def ensemble(
        cls, runs: Sequence[AnyPath], *, mirror: bool = False, on_task_progress: TaskProgress | None = None
    ) -> "Segmenter":
        return cls(runs, mirror=mirror, on_task_progress=on_task_progress)

    def predict(self, image: AnyPath | ArrayLike, affine: ArrayLike | None = None) -> Volume:
        """The mask of a scan's file, or of an array (C, D, H, W) or (D, H, W) with its affine."""
        return self._predict(image, affine, with_probabilities=False).mask

    def predict_with_probabilities(self, image: AnyPath | ArrayLike, affine: ArrayLike | None = None) -> Prediction:
        return self._predict(image, affine, with_probabilities=True)

    def _predict(self, image: AnyPath | ArrayLike, affine: ArrayLike | None, with_probabilities: bool) -> Prediction:
        if isinstance(image, str | os.PathLike):
            if affine is not None:
                raise TypeError("a file has its own affine, so expected none")
        elif np.shape(affine) != (4, 4):  # type: ignore[arg-type]
            raise TypeError(f"an array needs its 4x4 affine, which gives the spacing and the axes, but got {affine}")
        else:
            image, affine = _clean(image, "float32"), np.asarray(affine, float).tolist()
        mask, probabilities, rows, structures, doubt = self._model.predict(image, affine, with_probabilities)
        volumes = Volume(mask, np.array(rows)), Volume(probabilities, np.array(rows))
        return Prediction(*volumes, [PredictedStructure(*each) for each in structures], doubt)

    def predict_files(
        self,
        images: AnyPath,
        folder: AnyPath,
        on_file: Callable[[PredictedFile], object] | None = None,
        *,
        probabilities: bool = False,
        doubt_table: bool = False,
        overwrite: bool = False,
    ) -> list[PredictedFile]:
        """Writes a mask into `folder` for one scan or a folder of them. One that fails does not stop the others."""
        files: list[PredictedFile] = []

        def collect(fields: tuple[Any, ...]) -> None:
            file = PredictedFile(*fields)
            files.append(file._replace(structures=[PredictedStructure(*each) for each in file.structures]))
            if on_file is not None:
                on_file(files[-1])

        self._model.predict_files(images, folder, collect, probabilities, doubt_table, overwrite)
        return files

    def channel_names(self) -> list[str]:
        return self._model.channel_names()

    def label_names(self) -> dict[int, str]:
        return self._model.label_names()

    def class_labels(self) -> list[int]:
        return self._model.class_labels()


class OnnxModel:
    """A network from an ONNX file, for prediction. Threads may use it at once."""

    def __init__(self, path: AnyPath, *, max_bytes: int = 0) -> None:
        if not hasattr(_models, "OnnxModel"):
            raise Error("OnnxModel: this package was built without ONNX; install libonnx-dev and libprotobuf-dev first")
        self._model = _models.OnnxModel.open(path, max_bytes)

    def __call__(self, x: ArrayLike) -> NDArray[Any]:
        """The first output of a model that has one input."""
        return self.run([x])[0]

    def run(self, arrays: Sequence[ArrayLike]) -> list[NDArray[Any]]:
        """All outputs, from one array for each of `inputs()`. Floats are converted to the type that it declares."""
        floats = {i: port.dtype for i, port in enumerate(self.inputs()) if port.dtype.startswith("float")}
        cleaned = []
        for i, array in enumerate(map(np.asarray, arrays)):
            is_whole = array.dtype.kind in "iu"
            dtype = "int32" if is_whole else "bool" if array.dtype == bool else floats.get(i, "float32")
            cleaned.append(_clean(array, dtype))
            if is_whole and not np.array_equal(cleaned[-1], array):
                raise Error(f"OnnxModel: whole numbers are stored as int32, and those of input {i} do not fit")
        return self._model.run(cleaned)

    def inputs(self) -> list[OnnxPort]:
        return [OnnxPort(*port) for port in self._model.inputs()]

    def outputs(self) -> list[OnnxPort]:
        return [OnnxPort(*port) for port in self._model.outputs()]

    def metadata(self) -> dict[str, str]:
        return self._model.metadata()
