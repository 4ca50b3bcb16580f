"""Writes the two .npz files that tests/io/npz_test.cpp reads."""

from pathlib import Path

import numpy as np

images = np.arange(24, dtype=np.uint8).reshape(1, 2, 3, 4)
fortran = np.asfortranarray(np.array([[0.5, 1, 2], [3, 4, 5]], dtype=">f4"))
np.savez(Path(__file__).with_name("stored.npz"), images=images, fortran=fortran)
np.savez_compressed(Path(__file__).with_name("compressed.npz"), images=images, fortran=fortran)
