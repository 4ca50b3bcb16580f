"""Python runs this as it starts, in each process under `python -m voxgrad.torch`, which puts the folder on PYTHONPATH.

It waits for the program to import PyTorch. A program may set OMP_NUM_THREADS before that, and many workers never do it.
"""

from __future__ import annotations  # the program may start an older Python

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType


class TorchFinder:
    """Finds `torch` as the other finders do, and turns voxgrad on once it has been loaded."""

    def find_spec(self, name: str, *where: object) -> importlib.machinery.ModuleSpec | None:
        if name != "torch":
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_enable(module: ModuleType) -> None:
            load(module)
            try:
                importlib.import_module("voxgrad.torch").enable()
            except (ImportError, RuntimeError) as error:  # it may be the Python of another environment
                print(f"voxgrad.torch is off in {sys.executable}: {error}", file=sys.stderr)

        spec.loader.exec_module = load_and_enable  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, TorchFinder())

# This file hides any other of its name, which has to run too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
if (hidden := importlib.machinery.PathFinder.find_spec("sitecustomize")) and hidden.loader:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
