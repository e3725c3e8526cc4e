"""How two signatures are compared, inside Numba kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from lookalike.arrays import Array


def selectivity(bits: int, least: float = 0) -> Array:
    """What two signatures are worth at each Hamming distance, float32 (bits + 1,).

    The cube of their cosine, and nothing below the cosine `least` (Tolias et al., 2013).
    """
    cosines = 1 - 2 * np.arange(bits + 1) / bits
    return np.where(cosines >= least, cosines**3, 0).astype(np.float32)


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(_typing: Any, _bits: Any) -> Any:
    """The number of set bits in a uint64."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate
