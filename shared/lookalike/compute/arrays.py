"""Stored forms of arrays. Features, models and segments are dataclasses, kept as named arrays."""

import ctypes
import dataclasses
import io
import mmap
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import IO, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from lookalike.api.stored_format import FORMAT, check_format

Array = NDArray[Any]
Arrays = Mapping[str, Array]
T = TypeVar("T")

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def as_bytes(vectors: Array) -> Array:
    """Only a vector's direction matters, so each is scaled to fill a signed byte."""
    peaks = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    return np.asarray(np.rint(vectors * (127 / peaks)), np.int8)


def bit_mask(bitmap: bytes) -> Array:
    return np.unpackbits(np.frombuffer(bitmap, np.uint8)).view(bool)


def flatten(value: object, name: str = "") -> dict[str, Array]:
    """Name every array and scalar in nested dataclasses and mappings, joining names with dots."""
    if value is None:
        return {}
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not isinstance(value, Mapping):
        return {name: np.asarray(value)}
    flat: dict[str, Array] = {}
    for key, member in value.items():
        flat |= flatten(member, f"{name}.{key}" if name else key)
    return flat


def assemble(kind: type[T], arrays: Arrays) -> T:
    """The inverse of `flatten`. A field with a default may be missing, so formats can grow."""
    check_format(int(arrays.get("_format", FORMAT)))
    value: T = _assemble(kind, {n: a for n, a in arrays.items() if n != "_format"})
    return value


def dump(value: object) -> bytes:
    """A dataclass or mapping of arrays as an uncompressed `.npz` file, with its format version."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, _format=np.asarray(FORMAT), **flatten(value))
    return file.getvalue()


def load(kind: type[T], data: bytes) -> T:
    with np.load(io.BytesIO(data), allow_pickle=False) as file:
        return assemble(kind, dict(file))


def dump_mappable(value: object, file: IO[bytes]) -> None:
    """As an `.npy` file of one record, under 2 GB, whose fields are the arrays.

    NumPy cannot map the members of an `.npz` file.
    """
    # With the widest numbers first, every array is aligned.
    flat = sorted(flatten(value).items(), key=lambda named: -named[1].dtype.alignment)
    fields = [(name, array.dtype.str, array.shape) for name, array in flat]
    np.lib.format.write_array_header_2_0(
        file, {"descr": fields, "fortran_order": False, "shape": ()}
    )
    for _, array in flat:
        file.write(array.ravel().data)


def load_mapped(kind: type[T], path: Path) -> T:
    record = np.load(path, mmap_mode="r")
    return assemble(kind, {name: record[name] for name in record.dtype.names})


def read_ahead(array: Array, starts: Array, ends: Array) -> None:
    """Have the system start to read these slices of a mapped array, unless it has them in memory.

    Left to itself it would read one after another, each with up to a megabyte around it.
    """
    firsts, lasts = array.ctypes.data + array.strides[0] * np.array([starts, ends], np.int64)
    firsts -= firsts % mmap.PAGESIZE
    for first, size in zip(firsts.tolist(), (lasts - firsts).tolist(), strict=True):
        _madvise(first, size, mmap.MADV_WILLNEED)


def read_only(value: T) -> T:
    """Make its arrays read-only like mapped ones, or Numba would compile each kernel twice."""
    for array in flatten(value).values():
        array.flags.writeable = False
    return value


_hints = cache(get_type_hints)


def _assemble(kind: Any, arrays: Arrays) -> Any:
    origin = get_origin(kind)
    if origin in (Union, UnionType):
        (present,) = set(get_args(kind)) - {NoneType}
        return _assemble(present, arrays) if arrays else None
    if origin in (Mapping, dict):
        return {key: _assemble(get_args(kind)[1], part) for key, part in _split(arrays).items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        parts = _split(arrays)
        return kind(
            **{
                field.name: _assemble(_hints(kind)[field.name], parts.get(field.name, {}))
                for field in dataclasses.fields(kind)
                if field.name in parts or field.default is dataclasses.MISSING
            }
        )
    # `asarray` turns a memory map into a plain view of it, which slices much faster.
    return np.asarray(arrays[""]) if origin is np.ndarray else arrays[""].item()


def _split(arrays: Arrays) -> dict[str, dict[str, Array]]:
    parts: dict[str, dict[str, Array]] = {}
    for name, array in arrays.items():
        head, _, rest = name.partition(".")
        parts.setdefault(head, {})[rest] = array
    return parts
