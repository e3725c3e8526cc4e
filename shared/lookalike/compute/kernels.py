"""Loops that Numba compiles, and two processor instructions that it has no name for."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from lookalike.service.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiled when first called, and kept on disk. It runs without the GIL."""
    return _compiled(function)


def float_kernel(function: F) -> F:
    """A kernel that may reorder sums and assume finite numbers, so that it can be vectorised."""
    return _compiled(function, fastmath=True, error_model="numpy")


def _compiled(function: F, **options: object) -> F:
    def jit(cache: bool) -> F:
        return cast(F, numba.njit(cache=cache, nogil=True, **options)(function))

    # Numba raises if it can write neither beside the source nor in the user's cache.
    with suppress(RuntimeError):
        return jit(cache=True)
    # Its files are run as code, so they never go to a temporary folder, which others can write to.
    with suppress(RuntimeError, OSError):
        (home := Settings().home).mkdir(mode=0o700, parents=True, exist_ok=True)
        numba.config.CACHE_DIR = str(home / "kernels")
        return jit(cache=True)
    return jit(cache=False)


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
