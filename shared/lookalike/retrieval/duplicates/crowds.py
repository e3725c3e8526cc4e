"""Finding the few pairs that are worth testing for duplicates, without trying all of them.

A crowd is a set of pictures with nearly the same coarse layout. Within one, pictures are matched
by the few cells in which they differ from the rest, such as a time stamp or a digit on a page.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from typing import Self

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from lookalike.compute.arrays import Array
from lookalike.retrieval.pixels.sameness import TURNS, likely_turns, turned
from lookalike.retrieval.pixels.tiles import blurred, resized

_GRID = 8
LAYOUT_LENGTH = _GRID**2 + 2
# JPEG at quality 15 moves the mean of a flat block by up to 3.5 levels, and may so move every cell.
_RADIUS = 3.6 * _GRID
_AXES = 16
_QUERIES_PER_STEP = 10_000
# How much an edge's height adds to the noise: those of colour more than those of brightness.
_EDGE_NOISE = np.array([0.002, 0.02, 0.02], np.float32)
# A small copy's miniature is softer than its original's. A blur of this variance makes them alike.
_SOFTENING = 0.7
_NOTED_CELLS, _NEAREST = 192, 3
# A shrunk file shows less detail, so it is compared with this many by cells, and as many by layout.
_NEAREST_TO_SHRUNK = 12
# In tenths of a level. Compression alone never makes all the noted cells differ by this much.
_LARGE_DIFFERENCE = 60


def layout(miniature: Array, grid: int = _GRID) -> Array:
    """Bytes that no turn changes: the brightness of a grid's cells, and the mean colour."""
    cells = cv2.cvtColor(resized(miniature, (grid, grid)), cv2.COLOR_RGB2YCrCb).reshape(-1, 3)
    numbers = np.arange(grid**2, dtype=np.int32).reshape(grid, grid)
    # Cells that the turns take to each other are sorted among themselves.
    orbits = np.min([turned(numbers, turn) for turn in TURNS], axis=0).ravel()
    greys = cells[np.lexsort((cells[:, 0], orbits)), 0]
    return np.append(greys, np.rint(cells[:, 1:].mean(axis=0))).astype(np.uint8)


def miniature_side(pixels: float) -> int:
    """For a crowd whose largest member has this many pixels: fine enough to show one word."""
    return int(np.clip(np.sqrt(pixels) / 4, 256, 640))


def gather(layouts: Array, check: Callable[[], None] = lambda: None) -> list[Array]:
    """The crowds among layouts of shape (n, 66), as row numbers. Duplicates share a crowd.

    `check` is called often, and may raise to stop the work.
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
            # One query serves all points within the radius: their neighbours lie within twice that.
            near = np.array(tree.query_ball_point(distinct[leader], 2 * _RADIUS))
            waiting[near[np.linalg.norm(distinct[near] - distinct[leader], axis=1) <= _RADIUS]] = 0
            for other in near[crowded[near]].tolist():
                crowds.merge(leader, other)
    members: dict[int, list[int]] = {}
    for row in np.flatnonzero(crowded[places]).tolist():
        members.setdefault(crowds[int(places[row])], []).append(row)
    return list(map(np.array, members.values()))


@dataclass(frozen=True)
class CellDifferences:
    """The few cells in which a file's miniatures differ most from those of the file `reference`."""

    reference: int
    cells: Array
    levels: Array
    layout: Array
    """On a finer grid. It finds neighbours for a file that shares no such cells with another."""

    def dump(self) -> bytes:
        return np.hstack(astuple(self), dtype=np.int32).tobytes()

    @classmethod
    def load(cls, data: bytes) -> Self:
        ends = 1 + _NOTED_CELLS * np.arange(3)
        reference, *arrays = np.split(np.frombuffer(data, np.int32), ends)
        return cls(int(reference[0]), *arrays)


@dataclass
class NeighbourFinder:
    """Finds which of the files added so far are nearest to a new one. Files are named by numbers.

    Each file is described by how it differs from a reference, normally `first`. Where several
    share one large difference, as another firm's invoices do, the earliest is their reference.
    """

    miniatures: Callable[[int], Sequence[Array]]
    """Gives the miniatures of a file's first pages, or none if the file is gone."""
    first: int
    _by_reference: dict[int, list[tuple[int, CellDifferences]]] = field(default_factory=dict)
    _layouts: dict[int, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._layouts[self.first] = _fine_layout(self.miniatures(self.first))

    def add(self, file: int, differences: CellDifferences) -> None:
        self._by_reference.setdefault(differences.reference, []).append((file, differences))
        self._layouts[file] = differences.layout

    def nearest(self, file: int, shrunk: bool = False) -> tuple[list[int], CellDifferences]:
        """The few nearest files, nearest first, and this file's differences to pass to `add`."""
        ours, reference, nearest = self.miniatures(file), self.first, list[int]()
        count, alike = (_NEAREST_TO_SHRUNK,) * 2 if shrunk else (_NEAREST, 1)
        while True:
            known = self._by_reference.get(reference, [])
            files = np.array([reference, *(other for other, _ in known)])
            cells, levels = np.zeros((2, len(files), _NOTED_CELLS), np.int32)
            for row, (_, each) in enumerate(known, 1):
                cells[row], levels[row] = each.cells, each.levels
            by_turn = _differences(ours, self.miniatures(reference))
            fits = (_fit(each, cells, levels) for each in by_turn)
            apart, gains, misses = max(fits, key=lambda fit: fit[1].max())
            nearest = [*files[np.argsort(-gains, kind="stable")[:count]].tolist(), *nearest[:1]]
            # Where even the weakest cell is strong, the cells hold only a part of the difference.
            shared = misses < 0.1 * np.square(levels).sum(axis=1)
            if not len(
                related := np.flatnonzero(
                    shared & (np.abs(levels).min(axis=1) >= _LARGE_DIFFERENCE)
                )
            ):
                break
            reference = int(files[related[0]])
        most = np.argpartition(-np.abs(apart), _NOTED_CELLS)[:_NOTED_CELLS].astype(np.int32)
        own = CellDifferences(reference, most, apart[most].astype(np.int32), _fine_layout(ours))
        gaps = np.square(np.array(list(self._layouts.values())) - own.layout).sum(axis=1)
        nearest += np.array(list(self._layouts))[np.argsort(gaps, kind="stable")[:alike]].tolist()
        return list(dict.fromkeys(nearest)), own


def _fine_layout(miniatures: Sequence[Array]) -> Array:
    first = miniatures[0] if miniatures else np.zeros((1, 1, 3), np.uint8)
    return layout(first, 2 * _GRID).astype(np.int32)


def _fit(apart: Array, cells: Array, levels: Array) -> tuple[Array, Array, Array]:
    """`apart`, and for each file how much of it the noted cells explain, and their error.

    In those few cells, the noise of a copy's own resizing and compression counts for little.
    """
    found = np.where(cells < len(apart), apart.take(cells, mode="clip"), 0)
    misses = np.square(found - levels).sum(axis=1)
    return apart, np.square(found).sum(axis=1) - misses, misses


def _differences(ours: Sequence[Array], theirs: Sequence[Array]) -> Iterator[Array]:
    """For each likely turn, by cell: in tenths of a level, and less at edges, which are noisy."""
    if not (ours and theirs):
        yield np.zeros(_NOTED_CELLS + 1, np.float32)
        return
    turns, count = likely_turns(theirs[0], ours[0]), min(len(ours), len(theirs))
    ours, theirs = (
        [blurred(cv2.cvtColor(page, cv2.COLOR_RGB2YCrCb), _SOFTENING) for page in pages[:count]]
        for pages in (ours, theirs)
    )
    edges = [cv2.morphologyEx(page, cv2.MORPH_GRADIENT, np.ones((3, 3))) for page in theirs]
    weights = 1 / (0.1 + np.array(edges) * _EDGE_NOISE)
    for turn in turns:
        apart = np.subtract([turned(page, turn) for page in ours], theirs, dtype=np.float32)
        yield (apart * weights).ravel()
