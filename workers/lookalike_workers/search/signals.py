"""A query's own signals, and saying so when not all of a collection could be compared by them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.compute.cores import CORES
from lookalike.retrieval.ranking import Corpus
from lookalike.retrieval.search import SearchMode
from lookalike.schemas import CollectionSettings, Coverage, ModelProgress, SearchRequest
from lookalike.signals import optional, space_signal
from lookalike.signals.embedding.signal import no_text_model
from lookalike.signals.signal import Signal
from lookalike.vision.picture import Picture
from lookalike_workers.files.extracts import stored_value
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.mirror.view import CollectionView
from lookalike_workers.signals.running import Runner

# One picture's matrices are too small for more.
_THREADS = min(CORES, 4)


@dataclass(frozen=True)
class QuerySignals:
    view: CollectionView

    def vector(self, picture: Picture) -> Array | None:
        """Its vector in the collection's space. None if that is the look's, or cannot be had."""
        signal = space_signal(self._runner.settings)
        if signal is None or self._runner.status(signal).progress:
            return None
        return signal.vector(self._runner.pictures(signal, [picture])[0])

    def stored_vector(self, file: StoredUpload, part: int) -> Array | None:
        """The same for a part of a stored file."""
        settings = self._runner.settings
        signal = space_signal(settings)
        value = stored_value(file, signal, settings, part) if signal else None
        return None if signal is None or value is None else signal.vector(value)

    def text_mode(self, text: str) -> SearchMode:
        """By every signal that reads text, and that is there for some picture."""
        view, runner = self.view, self._runner
        usable = [
            signal
            for signal in _text_signals(runner.settings)
            if not (runner.status(signal).progress or 0 < view.state.images <= view.lacking(signal))
        ]
        if usable:
            return SearchMode([each.text_ranker(runner.text(each, text)) for each in usable])
        record = view.collection.state().record
        if wanted := _text_signals(runner.settings) or _text_signals(record.settings):
            message = f"{record.name} cannot be searched by text yet. {self._reason(wanted[0])}"
            raise LookalikeError("model_not_ready", message)
        raise no_text_model(f"{record.name} has no model", record.name)

    def coverage(self, corpus: Corpus, request: SearchRequest) -> Coverage | None:
        """None if every file had the signals that the query went by."""
        settings, images, by_text = self._runner.settings, self.view.state.images, request.text
        signals = _text_signals(settings) if by_text else [space_signal(settings)]
        for signal in filter(None, signals) if request.mode in ("auto", "similar") else ():
            is_off = self._runner.status(signal).progress or (
                corpus.model.space.is_look and not by_text
            )
            if lacking := images if is_off else min(self.view.lacking(signal), images):
                rest = "were not searched" if by_text else "were ranked by look"
                rest += f" by their {signal.name}" if len(signals) > 1 else ""
                message = f"{lacking:,} of {images:,} pictures {rest}. {self._reason(signal)}"
                return Coverage(images=images - lacking, of=images, message=message)
        return None

    def _reason(self, signal: Signal[Any]) -> str:
        """Why it is lacking: on this machine, or on those that fill it in."""
        here = signal in optional(self._runner.settings) and self._runner.status(signal).progress
        status = self.view.collection.describe().signals.get(signal.name)
        return (here or status or ModelProgress(state="filling")).explanation

    @cached_property
    def _runner(self) -> Runner:
        return Runner(
            self.view.collection.store, self.view.generation.settings, _THREADS, is_query=True
        )


def _text_signals(settings: CollectionSettings) -> list[Signal[Any]]:
    return [signal for signal in optional(settings) if signal.reads_text]
