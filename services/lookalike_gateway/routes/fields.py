"""What there is to filter by: fields with their values, and the folders of the ids."""

from itertools import islice

from pydantic import Field

from lookalike.fields.summaries import subfolders, summarize
from lookalike.fields.table import Table
from lookalike.schemas import FieldSummary, Group, Page
from lookalike.schemas.base import first_page
from lookalike.storage.files.fields import FieldStore
from lookalike_gateway.context import collection_store
from lookalike_gateway.routing import COLLECTION, CollectionPath, Paging, Routes

routes = Routes("fields")


class FieldListing(Paging):
    name: str | None = Field(None, description="Only this field.")
    values: int = Field(10, ge=0, le=1000, description="How many of the commonest values to give.")
    contains: str = Field("", description="Only values with this text in them, in any case.")


class FolderListing(Paging):
    prefix: str = Field("", description="A folder, such as `2019/trip/`. By default, the top.")


@routes(f"GET {COLLECTION}/fields", "search", Page[FieldSummary])
def list_fields(path: CollectionPath, query: FieldListing) -> Page[FieldSummary]:
    """List the fields that pictures have, with their types and commonest values."""

    def summaries(table: Table) -> list[FieldSummary]:
        names = sorted(table.names) if query.name is None else [query.name]
        later = (name for name in names if query.cursor is None or name > query.cursor)
        found = (summarize(table, name, query.values, query.contains) for name in later)
        return list(islice(filter(None, found), query.limit + 1))

    found = FieldStore(collection_store(path.collection)).read(summaries)
    return first_page(found, query.limit, lambda summary: summary.name)


@routes(f"GET {COLLECTION}/subfolders", "search", Page[Group])
def list_subfolders(path: CollectionPath, query: FolderListing) -> Page[Group]:
    """List the folders directly within one, with how many pictures lie below each."""
    prefix = query.prefix and query.prefix.removesuffix("/") + "/"
    found = FieldStore(collection_store(path.collection)).read(
        lambda table: subfolders(table, prefix, query.cursor, query.limit + 1)
    )
    groups = [Group(name=name, images=images) for name, images in found]
    return first_page(groups, query.limit, lambda group: group.name)
