"""Short codes for a large segment's vectors, which faiss scans many times faster than the vectors.

They are product quantiser codes, in faiss's fast scan. There is no inverted file over them: a text
lies far from every picture, and a filter can empty any cell, so both need every code to be seen.
"""

from dataclasses import replace

import faiss
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.segments import Segment, Sketch
from lookalike.index.shards import Ranked

# Below this, the vectors themselves are scanned in a fraction of a millisecond.
SKETCHED_VECTORS = 4096
# One code of four bits stands for this many numbers. With 4, a scan takes three times as long.
_NUMBERS_PER_CODE, _CODE_BITS = 8, 4
_TRAINING_ROWS, _TRAINING_PASSES = 2048, 8
_ROWS_AT_ONCE = 4096


def with_sketches(segment: Segment) -> Segment:
    """Adds a sketch of each column or list that has many int8 vectors, and no sketch yet."""
    positions, sketches = np.arange(len(segment), dtype=np.int32), dict(segment.sketches)
    arrays = {name: (column, positions) for name, column in segment.columns.items()} | {
        name: (each.values, positions.repeat(np.diff(each.offsets)))
        for name, each in segment.lists.items()
    }
    for name, (vectors, owners) in arrays.items():
        if vectors.dtype == np.int8 and vectors.ndim == 2 and name not in sketches:
            present = vectors.any(axis=1)
            if np.count_nonzero(present) >= SKETCHED_VECTORS:
                sketches[name] = _learn(vectors[present], owners[present])
    return replace(segment, sketches=sketches)


def propose(segment: Segment, name: str, vectors: Array, allowed: Array, count: int) -> Ranked:
    """For each of some vectors, the positions of the `count` allowed rows that seem nearest.

    They come with rough cosines, and in no order. A row of a list may come several times.
    """
    sketch = segment.sketches[name]
    if (key := f"sketch of {name}") not in segment.memo:
        plain = _quantiser(len(sketch.order))
        faiss.copy_array_to_vector(sketch.codebook, plain.pq.centroids)
        plain.is_trained = True
        plain.add_sa_codes(np.ascontiguousarray(sketch.codes))
        segment.memo[key] = faiss.IndexPQFastScan(plain)  # type: ignore[arg-type]
    one_each = name in segment.columns and len(sketch.owners) == len(segment)
    bitmap = np.packbits(allowed if one_each else allowed.take(sketch.owners), bitorder="little")
    # faiss keeps only pointers to the bitmap and the selector, so both are held by name.
    selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
    parameters = faiss.SearchParameters()
    parameters.sel = selector
    queries = _arranged(vectors, sketch.order)
    cosines, found = segment.memo[key].search(queries, count, params=parameters)
    return Ranked(sketch.owners[found[found >= 0]], cosines[found >= 0])


def _learn(vectors: Array, owners: Array) -> Sketch:
    sample = vectors[:: len(vectors) // _TRAINING_ROWS]
    codes = -(-vectors.shape[1] // _NUMBERS_PER_CODE)
    # Numbers that vary most are dealt out among the codes. Left side by side, as a look vector
    # has them, 22% of the nearest ten were among the first 64 proposed, and not 95%.
    spreads = np.pad(sample.std(axis=0), (0, codes * _NUMBERS_PER_CODE - vectors.shape[1]))
    order = np.argsort(spreads).reshape(-1, codes).T.ravel()
    plain = _quantiser(len(order))
    plain.pq.cp.niter = _TRAINING_PASSES
    plain.train(_arranged(sample, order))
    runs = np.split(vectors, range(_ROWS_AT_ONCE, len(vectors), _ROWS_AT_ONCE))
    encoded = np.concatenate([plain.sa_encode(_arranged(run, order)) for run in runs])
    return Sketch(order, faiss.vector_to_array(plain.pq.centroids), encoded, owners)


def _quantiser(length: int) -> faiss.IndexPQ:
    codes = length // _NUMBERS_PER_CODE
    return faiss.IndexPQ(length, codes, _CODE_BITS, faiss.METRIC_INNER_PRODUCT)


def _arranged(vectors: Array, order: Array) -> Array:
    """As unit vectors in the sketch's order, with zeros to fill the last code."""
    arranged = np.zeros((len(vectors), len(order)), np.float32)
    arranged[:, : vectors.shape[1]] = vectors
    arranged = arranged.take(order, axis=1)
    faiss.normalize_L2(arranged)
    return arranged
