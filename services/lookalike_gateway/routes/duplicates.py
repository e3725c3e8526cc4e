"""Scans for duplicates and for copies, and resolving what they find."""

from lookalike.schemas import (
    DuplicatePage,
    Job,
    Resolution,
    ResolveAllRequest,
    ResolveRequest,
    ScanRequest,
)
from lookalike.storage.adding.bin_requests import accept_resolving
from lookalike.storage.scans.duplicates import list_duplicates
from lookalike.storage.scans.history import Subject, start_scan
from lookalike.storage.scans.spares import resolve
from lookalike_gateway.context import collection_store, started
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, CollectionPath, CountedPaging, Routes

routes = Routes("duplicates")


class GroupListing(CountedPaging, ScanRequest):
    pass


@routes(f"POST {COLLECTION}/duplicates", "write", Job, 202, json=ScanRequest)
def scan_for_duplicates(path: CollectionPath) -> Job:
    """Start a scan of the whole collection, for duplicates or for edited copies."""
    subject = _subject(path, json_body(ScanRequest))
    return started(start_scan(collection_store(path.collection), subject))


@routes(f"GET {COLLECTION}/duplicates", "search", DuplicatePage)
def get_duplicates(path: CollectionPath, query: GroupListing) -> DuplicatePage:
    """List the groups of the latest complete scan, and say whether it is up to date."""
    collection, subject = collection_store(path.collection), _subject(path, query)
    return list_duplicates(collection, subject, int(query.cursor or 0), query.limit)


@routes(f"POST {COLLECTION}/duplicates/resolve", "write", Resolution, json=ResolveRequest)
def resolve_duplicates(path: CollectionPath) -> Resolution:
    """Bin a group's spares, and move their labels and fields to the picture that is kept."""
    return resolve(collection_store(path.collection), json_body(ResolveRequest))


@routes(f"POST {COLLECTION}/duplicates/resolve-all", "write", Job, 202, json=ResolveAllRequest)
def resolve_all_duplicates(path: CollectionPath) -> Job:
    """The same for every spare of a scan about which there is no doubt, as one job."""
    scan = json_body(ResolveAllRequest).scan
    return started(accept_resolving(collection_store(path.collection), scan))


def _subject(path: CollectionPath, asked: ScanRequest) -> Subject:
    if asked.against in (None, path.collection):
        return Subject(kind=asked.kind or ("copies" if asked.against else "duplicates"))
    require_scope(asked.against)
    return Subject(kind="copies", against=collection_store(str(asked.against)).uid)
