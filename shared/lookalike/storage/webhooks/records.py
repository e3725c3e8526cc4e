"""Each webhook's record, and its events, which wait in a lane of the ledger until delivered."""

import base64
import secrets
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.schemas import EventType, Job, NewWebhook, Webhook, WebhookRequest
from lookalike.storage.documents import Document, Frozen, now
from lookalike.storage.layout import WEBHOOKS, WEBHOOKS_PATH, webhook_key
from lookalike.storage.ledger import Lane, Work
from lookalike.storage.servers.blobs import MissingBlobError
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Reader, Transaction
from lookalike.storage.webhooks.addresses import allowed_addresses


class WebhookRecord(Document):
    id: str
    url: str
    events: list[EventType]
    created_at: datetime
    secret: str

    @property
    def lane(self) -> Lane:
        return Lane(Work.DELIVER, "", self.id)


class Event(Frozen):
    id: str
    """The same at every attempt."""
    type: EventType
    at: datetime
    job: Job | None = None
    alert: tuple[str, str] | None = None
    """A collection's uid and an alert's pair. No id waits here, where erasure would miss it."""


def create_webhook(store: Store, request: WebhookRequest) -> NewWebhook:
    # The name may be yet to exist. Each delivery judges it anew.
    with suppress(OSError):
        allowed_addresses(store, str(request.url))
    record = WebhookRecord(
        id=secrets.token_hex(6),
        url=str(request.url),
        events=sorted(set(request.events)),
        created_at=now(),
        secret="whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
    )
    store.blobs.put(WEBHOOKS_PATH + record.id, record.dump())

    def change(tx: Transaction) -> None:
        tx.set(WEBHOOKS, record.id, record.model_dump_json())
        tx.stores = True

    store.transact(change, grows=True)
    return NewWebhook(**dict(record))


def delete_webhook(store: Store, webhook_id: str) -> None:
    if not (found := read_webhooks(store.reader, [webhook_id])):
        raise LookalikeError("webhook_not_found", f"There is no webhook {webhook_id}.", 404)
    store.blobs.remove([WEBHOOKS_PATH + webhook_id])

    def change(tx: Transaction) -> None:
        tx.set(WEBHOOKS, webhook_id, None)
        tx.do("UNLINK", webhook_key(webhook_id))
        found[0].lane.erase(tx)
        tx.stores = True

    store.transact(change)


def restore_webhooks(store: Store) -> None:
    for blob in store.blobs.walk(WEBHOOKS_PATH):
        with suppress(ValidationError, MissingBlobError):
            record = WebhookRecord.model_validate_json(store.blobs.get(blob.path))
            store.redis("HSET", WEBHOOKS, record.id, record.dump())


def read_webhooks(tx: Reader, ids: list[str]) -> list[WebhookRecord]:
    return [WebhookRecord.model_validate_json(text) for text in tx.read(WEBHOOKS, ids) if text]


def all_webhooks(store: Store, tx: Reader) -> list[WebhookRecord]:
    return read_webhooks(tx, store.redis("HKEYS", WEBHOOKS))


def list_webhooks(store: Store) -> list[Webhook]:
    return [
        Webhook.model_validate(
            dict(each, pending=each.lane.size(store)) | store.redis.fields(webhook_key(each.id))
        )
        for each in sorted(all_webhooks(store, store.reader), key=lambda each: each.created_at)
    ]


def emit(tx: Transaction, store: Store, events: list[Event]) -> None:
    """Queue deliveries, in the transaction that records what they tell of."""
    for webhook in all_webhooks(store, tx):
        wanted = [e for e in events if e.type in webhook.events and e.at >= webhook.created_at]
        if tx.get(webhook_key(webhook.id), "disabled"):
            tx.do("HINCRBY", webhook_key(webhook.id), "given_up", len(wanted))
        else:
            webhook.lane.enqueue(tx, (each.model_dump_json() for each in wanted))
