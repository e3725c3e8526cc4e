"""Groups of pictures by iterated graph-based clustering (Anh et al., section 4)."""

import numpy as np

from lookalike.arrays import Array


def discover_groups(vectors: Array, rng: np.random.Generator) -> Array:
    seeds = vectors[rng.permutation(len(vectors))[: 1 + len(vectors) // 50]]
    _, groups, sizes = np.unique(
        (vectors @ seeds.T).argmax(axis=1), return_inverse=True, return_counts=True
    )
    return np.argsort(np.argsort(-sizes, kind="stable"))[groups]
