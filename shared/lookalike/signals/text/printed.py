"""The lines of one picture, page or frame, and their stored form."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.schemas import Region


@dataclass(frozen=True)
class PrintedText:
    lines: Sequence[str] = ()
    """In reading order."""
    outlines: Array = field(default_factory=lambda: np.empty((0, 4, 2), np.float32))
    """The corners of each line, in pixels of the upright original."""
    reader: str = ""
    """Tells the models that read it from any others."""

    def with_regions(self, regions: Sequence[tuple[Region, "PrintedText"]]) -> "PrintedText":
        """With the lines that only its regions show. A long picture is too small to read whole.

        Regions overlap, so a line is taken from the one that has it nearest to its middle.
        """
        lines = [line for _, text in regions for line in text.lines]
        outlines = np.concatenate([text.outlines for _, text in regions])
        owners = np.repeat(np.arange(len(regions)), [len(text.lines) for _, text in regions])
        boxes, centres = np.array([box for box, _ in regions])[owners], outlines.mean(axis=1)
        lows, highs = outlines.min(axis=1), outlines.max(axis=1)
        kept, own = np.zeros(len(lines), bool), "\n".join(self.lines)
        for n in np.argsort(np.abs(centres - boxes[:, :2] - boxes[:, 2:] / 2).sum(axis=1)):
            covering = ((lows <= centres[n]) & (centres[n] <= highs)).all(axis=1)
            kept[n] = not (covering & kept & (owners != owners[n])).any()
        added = [n for n in np.flatnonzero(kept).tolist() if lines[n] not in own]
        all_lines = [*self.lines, *(lines[n] for n in added)]
        return PrintedText(all_lines, np.concatenate([self.outlines, outlines[added]]), self.reader)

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
