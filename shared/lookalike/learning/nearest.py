"""Nearest centres: exact among two thousand, and through an inverted file among more."""

from dataclasses import dataclass
from functools import partial

import faiss
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.cores import side_by_side

# For fewer than 1,000 SIFT vectors, which is every picture, faiss would compare pair by pair and
# not by a matrix product: 3.5 times slower. Its only switch for that is global.
faiss.cvar.distance_compute_blas_threshold = 2048

# Up to here, comparing with every centre is as fast as the inverted file.
MAX_EXACT = 2048

_CODE_BITS = 4
# Cells visited, and centres then compared exactly. For SIFT this finds the nearest of 8,192 centres
# nine times in ten, and of 65,536 five times in six. The other times it finds one nearly as near.
_PROBES = 6
_SHORTLIST = 6
# faiss's scan that takes one vector at a time. Its default, which groups them, is a sixth slower.
_UNGROUPED_SCAN = 10
# A picture's worth. Searching 300,000 vectors at once takes twice as long for each.
_BLOCK = 1024
_THREADS = 2
_TRAINING_POINTS = 64
_TRAINING_PASSES = 6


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
    product.cp.max_points_per_centroid = _TRAINING_POINTS
    product.train(centres)
    return Quantiser(cells, faiss.vector_to_array(product.centroids))


class CentreIndex:
    """Finds the nearest of some centres. Nothing is trained here, and nothing is random."""

    def __init__(self, centres: Array, quantiser: Quantiser | None = None) -> None:
        length = centres.shape[1]
        self._shortlist = 1 if quantiser is None else _SHORTLIST
        self._index: faiss.Index
        if quantiser is None:
            self._index = faiss.IndexFlatL2(length)
        else:
            cells = faiss.IndexFlatL2(length)
            cells.add(quantiser.cells)
            scan = faiss.IndexIVFPQFastScan(cells, length, cells.ntotal, length // 2, _CODE_BITS)
            faiss.copy_array_to_vector(quantiser.codebook, scan.pq.centroids)
            scan.is_trained, scan.nprobe, scan.implem = True, _PROBES, _UNGROUPED_SCAN
            self._index = faiss.IndexRefineFlat(scan)
        self._index.add(centres)

    def nearest(self, vectors: Array, k: int = 1) -> Array:
        """The numbers of each vector's nearest centres, nearest first: int32 (n, k)."""
        blocks = np.array_split(vectors, 1 + len(vectors) // _BLOCK)
        # One shortlist for every small k, so that all of them agree on the nearest.
        searches = [partial(self._index.search, each, max(k, self._shortlist)) for each in blocks]
        answers = side_by_side(searches, min(len(blocks), _THREADS))
        found = np.concatenate([numbers[:, :k] for _, numbers in answers], dtype=np.int32)
        # faiss pads with -1 when the visited cells hold fewer than k centres.
        return np.where(found < 0, found[:, :1], found)


def k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` centres, at most one a point, after a few of Lloyd's passes over a sample."""
    clustering = faiss.Kmeans(
        points.shape[1],
        count,
        niter=_TRAINING_PASSES,
        min_points_per_centroid=1,
        max_points_per_centroid=_TRAINING_POINTS,
        seed=int(rng.integers(2**31)),
    )
    clustering.train(points)
    return np.asarray(clustering.centroids)
