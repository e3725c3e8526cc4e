"""The client's verbs for finding out what there is to filter by."""

import warnings
from collections.abc import Iterable, Iterator

from lookalike.client.connection import route
from lookalike.client.jobs import JobVerbs
from lookalike.schemas import FieldSummary, FilterWarning, Group, Page


def warn_of(mistakes: Iterable[FilterWarning]) -> None:
    """As a warning at the line that called the client."""
    for mistake in mistakes:
        warnings.warn(mistake.message, stacklevel=3)


class FieldVerbs(JobVerbs):
    def fields(
        self,
        collection: str,
        name: str | None = None,
        *,
        values: int = 10,
        contains: str | None = None,
    ) -> Iterator[FieldSummary]:
        """All fields or one, each with its type and its commonest `values` that `contains` fits."""
        path = route("collections", collection, "fields")
        return self._connection.pages(
            Page[FieldSummary], path, name=name, values=str(values), contains=contains
        )

    def subfolders(self, collection: str, folder: str = "") -> Iterator[Group]:
        """The folders of ids directly within one, with how many pictures lie below each."""
        path = route("collections", collection, "subfolders")
        return self._connection.pages(Page[Group], path, prefix=folder)
