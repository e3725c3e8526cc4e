"""Which files lie near a position."""

from collections.abc import Iterable

import numpy as np

from lookalike.api.values import number_term
from lookalike.compute.arrays import Array
from lookalike.fields.column import Column
from lookalike.fields.conditions import Near
from lookalike.fields.places import KM_PER_DEGREE, kilometres

Pieces = Iterable[tuple[int, Column]]


def entries_near(near: Near, latitudes: Pieces, longitudes: Pieces) -> Array:
    """Only the files in a band of latitudes are measured."""
    reach = near.km / KM_PER_DEGREE
    low, high = number_term(near.latitude - reach), number_term(near.latitude + reach) + b"\0"
    columns, found = list(longitudes), [np.empty(0, np.intp)]
    for first, north in latitudes:
        band = north.between(low, high).astype(np.intp)
        for east in (column for start, column in columns if start == first):
            places = band[east.by_place[band] >= 0]
            positions = _numbers(north, places), _numbers(east, places)
            km = kilometres(near.latitude, near.longitude, *positions)
            found.append(first + places[km <= near.km])
    return np.concatenate(found)


def _numbers(column: Column, places: Array) -> Array:
    """`term_number` for many at once."""
    starts = column.terms.offsets[column.by_place[places]]
    letters = np.frombuffer(column.terms.text, np.uint8)[starts[:, None] + np.arange(8)]
    bits, sign = letters.view(">u8").ravel().astype(np.uint64), np.uint64(1 << 63)
    return np.asarray(np.where(bits & sign, bits ^ sign, ~bits).view(np.float64))
