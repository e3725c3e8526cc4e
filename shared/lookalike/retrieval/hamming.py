"""How two signatures are compared, inside Numba kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from lookalike.learning.signatures import BITS

_COSINES = 1 - 2 * np.arange(BITS + 1) / BITS
SELECTIVITY = np.where(_COSINES >= 0.25, _COSINES**3, 0).astype(np.float32)
"""What a pair of signatures is worth, by their Hamming distance (Tolias et al., equation 3)."""


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(_typing: Any, _bits: Any) -> Any:
    """The number of set bits in a uint64."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate
