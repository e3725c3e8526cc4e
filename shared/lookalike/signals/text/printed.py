"""The lines of one picture, page or frame, and their stored form."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lookalike.compute.arrays import Array


@dataclass(frozen=True)
class PrintedText:
    lines: Sequence[str] = ()
    """In reading order."""
    outlines: Array = field(default_factory=lambda: np.empty((0, 4, 2), np.float32))
    """The corners of each line, in pixels of the upright original."""
    reader: str = ""
    """Tells the models that read it from any others."""

    def dump(self) -> bytes:
        """As JSON with the `lines` of a `PartText`, so that a gateway can give them as they are."""
        outlines = self.outlines.astype(float).round(1).tolist()
        lines = [{"text": t, "outline": o} for t, o in zip(self.lines, outlines, strict=True)]
        return json.dumps({"lines": lines, "reader": self.reader}, ensure_ascii=False).encode()

    @classmethod
    def load(cls, content: bytes) -> "PrintedText":
        stored = json.loads(content)
        outlines = np.array([line["outline"] for line in stored["lines"]], np.float32)
        lines = [line["text"] for line in stored["lines"]]
        return cls(lines, outlines.reshape(-1, 4, 2), stored["reader"])
