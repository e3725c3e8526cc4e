"""Distances on the earth, and the town that a position lies in.

The towns are from GeoNames (https://www.geonames.org), under CC BY 4.0. `scripts/build_towns.py`
makes their file, in which they are in order of latitude.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.schemas import FileDetails, Sidecar

KM_PER_DEGREE = 111.195
_MAX_KM = 50
_PEOPLE_PER_SQUARE_KM = 10_000
# Any two clocks on earth that are set right differ by a multiple of the first, up to the second.
_ZONE_STEP, _MAX_ZONE_OFFSET = timedelta(minutes=15), timedelta(hours=14)


class Town(NamedTuple):
    city: str = ""
    region: str = ""
    country: str = ""
    zone: str = ""


def kilometres(latitude: float, longitude: float, latitudes: Array, longitudes: Array) -> Array:
    """From one position to each of the others, by the haversine formula."""
    north, east = np.radians(latitudes - latitude), np.radians(longitudes - longitude)
    narrowing = np.cos(np.radians(latitude)) * np.cos(np.radians(latitudes))
    chord = np.sqrt(np.clip(np.sin(north / 2) ** 2 + narrowing * np.sin(east / 2) ** 2, 0, 1))
    return np.asarray(np.degrees(2 * np.arcsin(chord)) * KM_PER_DEGREE)


@lru_cache(maxsize=1024)
def town_at(latitude: float | None, longitude: float | None) -> Town:
    """Blank far from any town."""
    if latitude is None or longitude is None:
        return Town()
    towns, reach = _towns(), _MAX_KM / KM_PER_DEGREE
    band = np.array([latitude - reach, latitude + reach], np.float32)
    first, last = towns["latitudes"].searchsorted(band)
    km = kilometres(
        latitude, longitude, towns["latitudes"][first:last], towns["longitudes"][first:last]
    )
    if not len(km) or km.min() > _MAX_KM:
        return Town()
    # In a large city, the nearest centre is that of a quarter or a suburb. So each town of that
    # region gets a disc for its people, and the one that holds the position best is taken.
    areas, nearest = towns["area_numbers"][first:last], km.argmin()
    radii = np.sqrt(towns["populations"][first:last] / (np.pi * _PEOPLE_PER_SQUARE_KM))
    holds = np.where(areas == areas[nearest], radii / (km + 1), 0)
    best = first + (holds.argmax() if holds.max() > 1 else nearest)
    start, end = towns["name_starts"][best : best + 2]
    area = towns["areas"][areas[nearest]].decode().split("\t")
    return Town(towns["names"][start:end].tobytes().decode(), *area)


def stated(details: FileDetails, sidecars: tuple[Sidecar, ...]) -> FileDetails:
    """What a file and its sidecars say together, with the names that its position gives."""
    found = details.overlaid(*sidecars)
    town = town_at(found.latitude, found.longitude)
    names = {
        n: getattr(found, n) or getattr(town, n) or None for n in ("city", "region", "country")
    }
    found = found.model_copy(update=names)
    if isinstance(found.taken, datetime) and found.taken.tzinfo:
        return found.model_copy(update={"taken": _on_clock(found.taken, details, town)})
    return found


def _on_clock(time: datetime, details: FileDetails, town: Town) -> datetime:
    """A time in UTC as the clocks read where it was taken, if that can be told."""
    utc, camera = time.replace(tzinfo=None), details.taken
    if isinstance(camera, datetime):
        offset = abs(camera - utc)
        if offset <= _MAX_ZONE_OFFSET and not offset % _ZONE_STEP:
            return camera
    with suppress(KeyError, ValueError, OverflowError):  # There may be no zone, or an unknown one.
        return time.astimezone(ZoneInfo(town.zone)).replace(tzinfo=None)
    return utc


@cache
def _towns() -> dict[str, Array]:
    with np.load(Path(__file__).with_name("towns.npz")) as arrays:
        return dict(arrays)
