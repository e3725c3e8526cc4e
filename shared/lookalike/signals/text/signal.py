"""Printed text as a signal."""

from collections.abc import Sequence

from lookalike.schemas import CollectionSettings
from lookalike.signals.signal import Setup, Signal
from lookalike.signals.text.printed import PrintedText
from lookalike.signals.text.reading import read
from lookalike.vision.picture import Picture


class Text(Signal[PrintedText]):
    name, value_type = "text", PrintedText

    def version(self, settings: CollectionSettings) -> str | None:
        return "1" if settings.read_text else None

    def compute(self, pictures: Sequence[Picture], setup: Setup) -> list[PrintedText]:
        return [read(picture, setup.threads) for picture in pictures]

    def dump(self, value: PrintedText, settings: CollectionSettings) -> bytes:
        return value.dump()

    def load(self, content: bytes) -> PrintedText:
        return PrintedText.load(content)


SIGNAL = Text()
