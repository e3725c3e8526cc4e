"""Printed text as a signal."""

from collections.abc import Sequence

from lookalike.index.segments import Encoded
from lookalike.retrieval.words.printed import ARRAYS, encode_print
from lookalike.schemas import CollectionSettings, Region
from lookalike.signals.signal import ModelStatus, Row, Setup, Signal
from lookalike.signals.text import choice
from lookalike.signals.text.printed import PrintedText
from lookalike.signals.text.reading import glance, read
from lookalike.vision.picture import Picture


class Text(Signal[PrintedText]):
    name, value_type = "text", PrintedText
    is_deferred, side = True, 3072
    arrays = ARRAYS

    def version(self, settings: CollectionSettings) -> str | None:
        return "1" if settings.read_text else None

    def glance(self, thumbnail: Picture, setup: Setup) -> PrintedText | None:
        return glance(thumbnail, setup.threads)

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> list[PrintedText]:
        return [read(picture, setup.threads) for picture in pictures]

    def with_regions(
        self, whole: PrintedText, regions: Sequence[tuple[Region, PrintedText]]
    ) -> PrintedText:
        return whole.with_regions(regions)

    def encode(self, value: PrintedText, row: Row) -> Encoded:
        return encode_print(value.lines, value.outlines)

    def dump(self, value: PrintedText, settings: CollectionSettings) -> bytes:
        return value.dump()

    def load(self, content: bytes) -> PrintedText:
        return PrintedText.load(content)

    def model_name(self, settings: CollectionSettings) -> str:
        return "RapidOCR"

    def model_status(self, setup: Setup) -> ModelStatus:
        return choice.status()

    def is_sound(self, value: PrintedText, status: ModelStatus) -> bool:
        return value.reader == status.weights


SIGNAL = Text()
