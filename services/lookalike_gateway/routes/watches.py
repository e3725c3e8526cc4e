"""Watches, their alerts, and webhooks."""

from pydantic import BaseModel, Field

from lookalike.schemas import (
    Alert,
    CollectionName,
    NewWebhook,
    Page,
    Watch,
    WatchRequest,
    Webhook,
    WebhookRequest,
)
from lookalike.storage.watches import alerts
from lookalike.storage.watches.watches import Watching, named_watch, set_watch, watches_of
from lookalike.storage.webhooks import records
from lookalike_gateway.context import caller, collection_store, find_or_create_collection, store
from lookalike_gateway.guard import refuse_session, require_scope
from lookalike_gateway.parsing import json_body
from lookalike_gateway.routing import COLLECTION, CollectionPath, CountedPaging, Routes

routes = Routes("watches")


class WatchPath(CollectionPath):
    watch: CollectionName


class AlertPath(CollectionPath):
    number: int


class AlertListing(CountedPaging):
    watch: CollectionName | None = Field(None, description="Only this watch's.")


class WebhookPath(BaseModel):
    webhook: str


@routes(f"PUT {COLLECTION}/watches/<watch>", "write", Watch, json=WatchRequest)
def put_watch(path: WatchPath) -> Watch:
    """Screen what the collection indexes from now on against a list, and the other way round."""
    against = json_body(WatchRequest).against
    require_scope(against)
    if against != path.collection:
        collection_store(against)
    collection = find_or_create_collection(path.collection)
    for each in watches_of(store().reader, collection):
        if each.watch.name == path.watch:
            require_scope(each.against)
    set_watch(collection, path.watch, against)
    return named_watch(collection, path.watch).describe()


@routes(f"DELETE {COLLECTION}/watches/<watch>", "write", None, 204)
def delete_watch(path: WatchPath) -> None:
    """Delete a watch, and its alerts with it."""
    watching = named_watch(collection_store(path.collection), path.watch)
    require_scope(watching.against)
    set_watch(watching.collection, path.watch, None)


@routes(f"GET {COLLECTION}/watches", "search", Page[Watch])
def list_watches(path: CollectionPath) -> Page[Watch]:
    """List the watches whose list the key covers."""
    return Page(items=[each.describe() for each in _covered(path)])


@routes(f"GET {COLLECTION}/alerts", "search", Page[Alert])
def list_alerts(path: CollectionPath, query: AlertListing) -> Page[Alert]:
    """List the alerts that have not been dismissed, oldest first."""
    collection, name = collection_store(path.collection), query.watch
    watches = [named_watch(collection, name)] if name else watches_of(store().reader, collection)
    for each in watches:
        require_scope(each.against)
        if each.listed:
            # While it is being rebuilt its alerts would be missing, and a cursor would pass them.
            collection_store(each.against)
    return alerts.list_alerts(collection, watches, int(query.cursor or 0), query.limit)


@routes(f"DELETE {COLLECTION}/alerts/<number>", "write", None, 204)
def dismiss_alert(path: AlertPath) -> None:
    """Dismiss an alert. Its pair raises no other."""
    alerts.dismiss(collection_store(path.collection), _covered(path), path.number)


@routes("POST /v1/webhooks", "admin", NewWebhook, 201, json=WebhookRequest)
def create_webhook() -> NewWebhook:
    """Have alerts and ended jobs of all collections sent to an address."""
    refuse_session()
    return records.create_webhook(store(), json_body(WebhookRequest))


@routes("GET /v1/webhooks", "admin", Page[Webhook])
def list_webhooks() -> Page[Webhook]:
    """List the webhooks, with how their deliveries have gone."""
    return Page(items=records.list_webhooks(store()))


@routes("DELETE /v1/webhooks/<webhook>", "admin", None, 204)
def delete_webhook(path: WebhookPath) -> None:
    """Delete a webhook, and the events that wait for it."""
    records.delete_webhook(store(), path.webhook)


def _covered(path: CollectionPath) -> list[Watching]:
    found = watches_of(store().reader, collection_store(path.collection))
    return [each for each in found if caller().covers(each.against)]
