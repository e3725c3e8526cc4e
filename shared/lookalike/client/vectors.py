"""Vectors as a file that NumPy opens. Only this part of the client needs NumPy."""

from collections.abc import Iterable
from tempfile import TemporaryFile
from typing import IO

from lookalike.schemas import Vector


def write_vectors(file: IO[bytes], vectors: Iterable[Vector]) -> None:
    """An `.npz` file, in which row i of `vectors` belongs to `ids[i]`, `pages[i]`, `seconds[i]`."""
    import numpy as np

    ids, pages, seconds = [], [], []
    with TemporaryFile() as spool:
        for each in vectors:
            spool.write(np.array(each.vector, np.float32).tobytes())
            ids.append(each.id)
            pages.append(each.part and each.part.page)
            seconds.append(each.part and each.part.seconds)
        spool.flush()
        rows = np.memmap(spool, np.float32, "r").reshape(len(ids), -1) if ids else np.empty((0, 0))
        np.savez(
            file,
            ids=np.array(ids, str),
            pages=np.array([page or 0 for page in pages], np.int32),
            seconds=np.array(seconds, float),
            vectors=rows,
        )
