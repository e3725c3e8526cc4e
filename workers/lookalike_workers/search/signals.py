"""A query's own signals, and saying so when not all of a collection could be compared by them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.retrieval.ranking import Corpus, Ranker
from lookalike.schemas import CollectionSettings, Coverage, ModelProgress
from lookalike.signals import optional, space_signal
from lookalike.signals.embedding.signal import no_text_model
from lookalike.signals.signal import Signal
from lookalike.storage.work.jobs import queued_files
from lookalike.vision.picture import Picture
from lookalike_workers.files.extracts import stored_value
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.mirror.view import CollectionView
from lookalike_workers.signals.running import Runner

Gap = tuple[int, str]
"""How many files could not be searched in some way, and a message that says so."""


@dataclass(frozen=True)
class QuerySignals:
    view: CollectionView

    def vector(self, picture: Picture) -> Array | None:
        return self._runner.vector(picture)

    def stored_vector(self, file: StoredUpload, part: int) -> Array | None:
        """The same for a part of a stored file."""
        settings = self._runner.settings
        signal = space_signal(settings)
        value = stored_value(file, signal, settings, part) if signal else None
        return None if signal is None or value is None else signal.vector(value)

    def foreign_vector(self, file: StoredUpload, part: int) -> Array | None:
        """For a file of another collection, which may have another model or none."""
        signal, stored = space_signal(self._runner.settings), self.stored_vector(file, part)
        if stored is not None or signal is None or self._runner.status(signal).progress:
            return stored
        return self.vector(file.thumbnail(part).finest())

    @property
    def by_text(self) -> list[Signal[Any]]:
        return _text_signals(self._runner.settings)

    def text_rankers(self, text: str) -> list[Ranker]:
        """Of every signal that reads text, and that is there for some picture."""
        view, runner = self.view, self._runner
        usable = [
            signal
            for signal in self.by_text
            if not (runner.status(signal).progress or 0 < view.state.images <= view.lacking(signal))
        ]
        if usable:
            return [each.text_ranker(runner.text(each, text)) for each in usable]
        record = view.collection.state().record
        if wanted := self.by_text or _text_signals(record.settings):
            message = f"{record.name} cannot be searched by meaning yet. {self._reason(wanted[0])}"
            raise LookalikeError("model_not_ready", message)
        raise no_text_model(f"{record.name} has no model", record.name)

    def likeness_coverage(self, corpus: Corpus) -> Coverage | None:
        if (signal := space_signal(self._runner.settings)) is None:
            return None
        is_off = corpus.model.space.is_look
        return self.coverage([self.gap(signal, "were ranked by look", is_off=is_off)])

    def gap(self, signal: Signal[Any], so: str, *, is_off: bool = False) -> Gap:
        """`so` says what follows for the files that lack the signal."""
        images = self.view.state.images
        is_off |= bool((signal.space or signal.reads_text) and self._runner.status(signal).progress)
        lacking = images if is_off else min(self.view.lacking(signal), images)
        reason = self._reason(signal) if lacking else ""
        return lacking, f"{lacking:,} of {images:,} pictures {so}. {reason}"

    def coverage(self, gaps: Sequence[Gap]) -> Coverage | None:
        """None if every file had all that the query went by."""
        images, messages = self.view.state.images, [message for count, message in gaps if count]
        if not messages:
            return None
        return Coverage(images=images - max(gaps)[0], of=images, message=" ".join(messages))

    def with_arrivals(self, coverage: Coverage | None) -> Coverage | None:
        """Files that are still being added were not searched at all."""
        collection, images = self.view.collection, self.view.state.images
        # A key with a filter must not learn of pictures outside it.
        if collection.key_filter or not (queued := queued_files(collection)):
            return coverage
        message = f"Files are still being added: at least {queued:,} cannot be found yet."
        return Coverage(
            images=coverage.images if coverage else images,
            of=images + queued,
            message=f"{message} {coverage.message}" if coverage else message,
        )

    def _reason(self, signal: Signal[Any]) -> str:
        """Why it is lacking: on this machine, or on those that fill it in."""
        here = signal in optional(self._runner.settings) and self._runner.status(signal).progress
        status = self.view.collection.describe().signals.get(signal.name)
        return (here or status or ModelProgress(state="filling")).explanation

    @cached_property
    def _runner(self) -> Runner:
        return Runner.for_query(self.view.collection.store, self.view.generation.settings)


def _text_signals(settings: CollectionSettings) -> list[Signal[Any]]:
    return [signal for signal in optional(settings) if signal.reads_text]
