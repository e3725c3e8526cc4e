"""Vectors as a file that NumPy opens. Only this part of the client needs NumPy."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Vector


def write_vectors(file: IO[bytes], vectors: Iterable[Vector]) -> set[str]:
    """An `.npz` file, in which row i of `vectors` belongs to `ids[i]`, at its part.

    That is `pages[i]`, `seconds[i]` and `regions[i]`. Returns the ids.
    """
    import numpy as np

    ids, pages, seconds, regions, models = [], [], [], [], set()
    with TemporaryFile() as spool:
        for each in vectors:
            spool.write(np.array(each.vector, np.float32).tobytes())
            ids.append(each.id)
            pages.append(each.part and each.part.page)
            seconds.append(each.part and each.part.seconds)
            regions.append((each.part and each.part.region) or (0, 0, 0, 0))
            models.add(each.model or "")
        if len(models) > 1:
            raise LookalikeError("collection_changing", "Its model has just changed. Export again.")
        spool.flush()
        rows = np.memmap(spool, np.float32, "r").reshape(len(ids), -1) if ids else np.empty((0, 0))
        np.savez(
            file,
            ids=np.array(ids, str),
            pages=np.array([page or 0 for page in pages], np.int32),
            seconds=np.array(seconds, float),
            regions=np.array(regions, np.int32).reshape(-1, 4),
            vectors=rows,
            model=np.array("".join(models)),
        )
    return set(ids)


def vector_ids(path: Path) -> set[str]:
    import numpy as np

    with np.load(path) as file:
        return set(file["ids"].tolist())
