"""A search by text: by its words, by its meaning, or by both."""

from dataclasses import dataclass
from functools import cached_property, partial

from lookalike.api.errors import LookalikeError
from lookalike.fields.words import searched_texts
from lookalike.index.shards import Shards
from lookalike.retrieval.hits import Hit, rows_of
from lookalike.retrieval.ranking import Ranker, Ranking, Search
from lookalike.retrieval.search import SearchMode
from lookalike.retrieval.words.found import with_found
from lookalike.retrieval.words.printed import print_of
from lookalike.retrieval.words.query import WordQuery
from lookalike.retrieval.words.ranking import REASON, by_evidence, fitting_first, rank_by_words
from lookalike.schemas import Coverage
from lookalike.signals import optional
from lookalike.signals.text.signal import SIGNAL as PRINTED_TEXT
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import described
from lookalike_workers.search.parts import at_its_words
from lookalike_workers.search.signals import QuerySignals


@dataclass(frozen=True)
class TextSearch:
    signals: QuerySignals
    query: WordQuery
    by_words: bool
    by_meaning: bool

    @property
    def mode(self) -> SearchMode:
        rankers = self._meaning
        if isinstance(rankers, LookalikeError):
            if not self.by_words:
                raise rankers
            rankers = []
        words = partial(rank_by_words, self.query, self.signals.view.state.images)
        return SearchMode([words, *rankers] if self.by_words else rankers, self._merge)

    def settle(self, shards: Shards, hits: list[Hit]) -> tuple[list[Hit], bool]:
        """The hits, each with the places of its words."""
        worded = [hit for hit in hits if REASON in hit.reasons]
        if not worded:
            return hits, False
        files = Catalog(self.signals.view.collection).by_entry([hit.entry for hit in worded])
        placed = {}
        for hit, printed in zip(worded, print_of(shards, rows_of(worded)), strict=True):
            if hit.entry in files:
                file = described(*files[hit.entry])
                texts = searched_texts(file.id, file.fields)
                found = with_found(hit, self.query, texts, *printed)
                placed[hit.row] = at_its_words(files[hit.entry][1], found)
        return fitting_first([placed.get(hit.row, hit) for hit in hits]), False

    def coverage(self, hits: list[Hit]) -> Coverage | None:
        """That the model could not be asked matters little once the words have found something."""
        signals, view = self.signals, self.signals.view
        gaps = []
        if isinstance(error := self._meaning, LookalikeError):
            if error.code == "model_not_ready" or not any(hit.fits for hit in hits):
                gaps.append((view.state.images, f"Only words were searched. {error.message}"))
        elif self.by_meaning:
            gaps += [
                signals.gap(s, f"were not searched by their {s.name}") for s in signals.by_text
            ]
        if self.by_words and PRINTED_TEXT in optional(view.generation.settings):
            gaps.append(signals.gap(PRINTED_TEXT, "have not been read for printed words"))
        return signals.coverage(gaps)

    @cached_property
    def _meaning(self) -> list[Ranker] | LookalikeError:
        try:
            return self.signals.text_rankers(self.query.text) if self.by_meaning else []
        except LookalikeError as error:
            if error.temporary:
                raise
            return error

    def _merge(self, search: Search) -> Ranking:
        """A text that is too long for the model is refused, unless it is some file's own."""
        ranking, error = by_evidence(self.query, search), self._meaning
        fits = any(hit.fits for hit in ranking.hits)
        if isinstance(error, LookalikeError) and error.code == "invalid_text" and not fits:
            raise error
        return ranking
