"""Loops that Numba compiles, and two processor instructions that it has no name for."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiled when first called, and kept on disk. It runs without the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True)(function))


def float_kernel(function: F) -> F:
    """A kernel that may reorder sums and assume finite numbers, so that it can be vectorised."""
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(_typing: Any, _bits: Any) -> Any:
    """The number of set bits in a uint64."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Start to load `array.flat[position]` into the cache, without waiting. It need not exist."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        # For reading, into every level of cache, and as data.
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.int64), generate
