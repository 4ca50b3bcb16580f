"""Teaches gdb to print a voxgrad::Tensor:  (gdb) source voxgrad_gdb.py

It reads memory and calls nothing, so it also works on a core file. A release build of the library has no debug
information, so the places of the fields are given here, for a 64-bit system. They follow tensor_impl.hpp.
"""

import itertools
import math
import struct

import gdb

STORAGE, OFFSET, SHAPE, STRIDES, DTYPE = 0, 16, 24, 48, 72  # in a TensorImpl
BYTES = 24  # in a Storage
DTYPES = [  # each with its letter for `struct`
    ("float32", "f"),
    ("float64", "d"),
    ("int32", "i"),
    ("bool", "?"),
    ("uint8", "B"),
    ("uint16", "H"),
    ("int16", "h"),
    ("float16", "e"),
    ("bfloat16", "H"),
]
MOST_AXES = 64
MOST_SHOWN = 8


def read(address: int, letters: str) -> tuple:
    return struct.unpack(letters, gdb.selected_inferior().read_memory(address, struct.calcsize(letters)))


def read_shape(address: int) -> tuple[int, ...]:
    begin, end = read(address, "PP")
    if not 0 <= end - begin <= 8 * MOST_AXES:
        raise ValueError
    return read(begin, f"{(end - begin) // 8}q") if end > begin else ()


def describe(impl: int) -> str:
    shape, strides = read_shape(impl + SHAPE), read_shape(impl + STRIDES)
    dtype, letter = DTYPES[read(impl + DTYPE, "I")[0]]
    (first,) = read(read(impl + STORAGE, "P")[0] + BYTES, "P")
    (offset,) = read(impl + OFFSET, "q")
    values = []
    for index in itertools.islice(itertools.product(*(range(min(size, MOST_SHOWN)) for size in shape)), MOST_SHOWN):
        place = offset + sum(position * stride for position, stride in zip(index, strides, strict=True))
        (value,) = read(first + place * struct.calcsize(letter), letter)
        if dtype == "bfloat16":  # the upper half of a float32
            (value,) = struct.unpack("f", struct.pack("I", value << 16))
        values.append(f"{value:g}")
    if math.prod(shape) > MOST_SHOWN:
        values.append("...")
    return f"Tensor ({', '.join(map(str, shape))}) {dtype} [{', '.join(values)}]"


class TensorPrinter:
    def __init__(self, tensor: gdb.Value) -> None:
        self.tensor = tensor

    def to_string(self) -> str:
        try:
            (impl,) = read(int(self.tensor.address), "P")
            return describe(impl) if impl else "Tensor (undefined)"
        except (gdb.error, IndexError, TypeError, ValueError):
            return "Tensor (not constructed yet, or optimised away)"


def find_printer(value: gdb.Value) -> TensorPrinter | None:
    return TensorPrinter(value) if value.type.strip_typedefs().tag == "voxgrad::Tensor" else None


gdb.pretty_printers.append(find_printer)
