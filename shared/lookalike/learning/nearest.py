"""Nearest centres: exact among a few thousand, and through an inverted file among more."""

from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np

from lookalike.arrays import Array

# Up to here comparing with every centre is as fast as the inverted file.
MAX_EXACT = 3072

_CODE_BITS = 4
_PROBES = 8
_SHORTLIST = 4


@dataclass(frozen=True)
class Quantiser:
    """What an inverted file over centres needs to be trained for, so that it is trained once."""

    cells: Array
    """float32 (cells, d): a search visits the centres of the nearest few."""
    codebook: Array
    """float32, flat: a product quantiser's 16 values for each pair of dimensions."""


def learn_quantiser(centres: Array, rng: np.random.Generator) -> Quantiser | None:
    """None where exact search will do."""
    if len(centres) <= MAX_EXACT:
        return None
    length = centres.shape[1]
    cells = k_means(centres, round(np.sqrt(len(centres))), rng)
    product = faiss.ProductQuantizer(length, length // 2, _CODE_BITS)
    product.cp.max_points_per_centroid = 64
    product.train(centres)
    return Quantiser(cells, faiss.vector_to_array(product.centroids))


def index_centres(centres: Array, quantiser: Quantiser | None = None) -> Any:
    """A faiss index of the centres. Nothing is trained here, and nothing is random."""
    length = centres.shape[1]
    if quantiser is None:
        index = faiss.IndexFlatL2(length)
    else:
        cells = index_centres(quantiser.cells)
        scan = faiss.IndexIVFPQFastScan(cells, length, cells.ntotal, length // 2, _CODE_BITS)
        faiss.copy_array_to_vector(quantiser.codebook, scan.pq.centroids)
        scan.is_trained, scan.nprobe = True, _PROBES
        index = faiss.IndexRefineFlat(scan)
        index.k_factor = _SHORTLIST
    index.add(centres)
    return index


def k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` centres, at most one a point, after a few of Lloyd's passes over a sample."""
    clustering = faiss.Kmeans(
        points.shape[1],
        count,
        niter=6,
        min_points_per_centroid=1,
        max_points_per_centroid=64,
        seed=int(rng.integers(2**31)),
    )
    clustering.train(points)
    return np.asarray(clustering.centroids)
