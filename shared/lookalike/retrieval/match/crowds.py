"""Finding the few pairs that are worth testing for duplicates, without trying all of them.

Coarse layouts gather pictures into crowds. Within a crowd, what sets a picture apart from the first
one says which others are nearest, however small that is: a time stamp, a digit on a page.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from lookalike.compute.arrays import Array
from lookalike.retrieval.match.sameness import TURNS, turned
from lookalike.retrieval.match.tiles import resized

_GRID = 8
LAYOUT_LENGTH = _GRID**2 + 2
# JPEG at quality 15 moves the mean of a flat block by up to 3.5 levels, and may so move every cell.
_RADIUS = 3.6 * _GRID
_AXES = 16
_QUERIES_PER_STEP = 10_000
# Compression moves few flat cells of a sketch by more levels than this.
_NOISE = 2
# Edges add to that with their height, and those of colour more than those of brightness.
_EDGE_NOISE = np.array([0.02, 0.2, 0.2], np.float32)
_PECULIAR_CELLS = 192

# Cells that the turns take to each other have the same number.
_ORBITS = np.min(
    [turned(np.arange(_GRID**2, dtype=np.uint8).reshape(_GRID, _GRID), turn) for turn in TURNS], 0
).ravel()


def layout(sketch: Array) -> Array:
    """66 bytes that no turn changes: the brightness of a grid's cells, and the mean colour."""
    cells = cv2.cvtColor(resized(sketch, (_GRID, _GRID)), cv2.COLOR_RGB2YCrCb).reshape(-1, 3)
    greys = cells[np.lexsort((cells[:, 0], _ORBITS)), 0]
    return np.append(greys, np.rint(cells[:, 1:].mean(axis=0))).astype(np.uint8)


def gather(layouts: Array, check: Callable[[], None] = lambda: None) -> list[Array]:
    """The crowds among layouts of shape (n, 66), as row numbers. Duplicates share a crowd.

    `check` is called every moment, and may raise to stop it.
    """
    if len(layouts) < 2:
        return []
    points = layouts - layouts.mean(axis=0, dtype=np.float32)
    # A tree is quick on a few axes only, and leaving the others out moves nothing apart.
    points = points @ np.linalg.eigh(points.T @ points)[1][:, -_AXES:]
    distinct, places, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    tree, crowded = KDTree(distinct), counts > 1
    for start in range(0, len(distinct), _QUERIES_PER_STEP):
        check()
        rows = slice(start, start + _QUERIES_PER_STEP)
        gaps = tree.query(distinct[rows], [2], distance_upper_bound=_RADIUS)[0]
        crowded[rows] |= np.isfinite(gaps[:, 0])

    crowds, waiting = DisjointSet(np.flatnonzero(crowded).tolist()), crowded.copy()
    for leader in crowds:
        if waiting[leader]:
            check()
            # It speaks for all within the radius, and their neighbours lie within twice that.
            near = np.array(tree.query_ball_point(distinct[leader], 2 * _RADIUS))
            waiting[near[np.linalg.norm(distinct[near] - distinct[leader], axis=1) <= _RADIUS]] = 0
            for other in near[crowded[near]].tolist():
                crowds.merge(leader, other)
    members: dict[int, list[int]] = {}
    for row in np.flatnonzero(crowded[places]).tolist():
        members.setdefault(crowds[int(places[row])], []).append(row)
    return list(map(np.array, members.values()))


def peculiarity(sketches: Sequence[Array], usual: Sequence[Array]) -> Array:
    """The few cells in which a file's pages differ most from its crowd's `usual` ones.

    int32 (2, n): their numbers, and by how many levels. Noise is spread too thinly to get in.
    """
    turn = min(TURNS, key=lambda turn: cv2.norm(usual[0], turned(sketches[0], turn)))
    pages = [cv2.cvtColor(turned(page, turn), cv2.COLOR_RGB2YCrCb) for page in sketches]
    apart = np.array(pages, np.float32)
    for page, theirs in zip(apart, usual, strict=False):
        theirs = cv2.cvtColor(theirs, cv2.COLOR_RGB2YCrCb)
        edges = cv2.morphologyEx(theirs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        page -= theirs
        page /= 1 + edges * _EDGE_NOISE
    sizes = np.abs(apart).ravel()
    cells = np.flatnonzero(sizes > _NOISE)
    cells = cells[np.argsort(-sizes[cells], kind="stable")[:_PECULIAR_CELLS]]
    return np.array([cells, np.rint(apart.ravel()[cells])], np.int32)


class Neighbours:
    """Which members of a crowd are nearest to each other, by their peculiarities."""

    def __init__(self, peculiarities: Sequence[Array]) -> None:
        cells, levels = np.hstack([np.empty((2, 0), np.int32), *peculiarities])
        starts = np.cumsum([0, *(each.shape[1] for each in peculiarities)])
        columns = np.unique(cells, return_inverse=True)[1]
        shape = len(peculiarities), columns.max(initial=0) + 1
        self._rows = csr_array((levels.astype(np.float32), columns, starts), shape=shape)
        self._columns = self._rows.T.tocsr()
        self._squares = self._rows.power(2).sum(axis=1)

    def nearest(self, member: int, among: Array, count: int) -> Array:
        products = (self._rows[[member]] @ self._columns).toarray()[0]
        return among[np.argsort((self._squares - 2 * products)[among], kind="stable")[:count]]
