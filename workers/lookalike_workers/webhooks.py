"""Delivering events to webhooks, as the Standard Webhooks specification describes.

This is all waiting, so it runs in threads of the extract pool's parent and takes up no process.
Each webhook has threads of its own, so a slow receiver delays only its own events.
"""

import asyncio
import random
import ssl
import threading
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import cache
from http import HTTPStatus

import httpx
import standardwebhooks
from pydantic_core import to_json

from lookalike.api.errors import LookalikeError
from lookalike.storage import ledger
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import now
from lookalike.storage.layout import webhook_key
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.watches.alerts import describe_pair, revivable
from lookalike.storage.webhooks.addresses import Address, allowed_addresses
from lookalike.storage.webhooks.records import Event, WebhookRecord, all_webhooks, read_webhooks
from lookalike.storage.work.jobs import report_ended_jobs
from lookalike_workers.pool.runner import Handler, run_due_work

_THREADS_PER_WEBHOOK = 4
_ANSWER_SECONDS, _CONNECT_SECONDS = 15, 5
_RETRIED_FOR, _LONGEST_PAUSE_SECONDS = timedelta(days=1), 3600
_LONGEST_HIDDEN_SECONDS = 300

_tls = cache(ssl.create_default_context)


def start_deliveries(store: Store) -> None:
    report_ended_jobs(store)
    running = Counter(thread.name for thread in threading.enumerate())
    for webhook in all_webhooks(store, store.reader):
        pool = webhook.lane.pool
        if running[pool] < _THREADS_PER_WEBHOOK and ledger.is_due(store, pool):
            work = store, pool, {Work.DELIVER: Handler(_deliver)}
            threading.Thread(target=run_due_work, args=work, name=pool, daemon=True).start()


def _deliver(nowhere: CollectionStore, lease: Lease) -> None:
    store, event = nowhere.store, Event.model_validate_json(lease.items[0])
    webhooks, key = read_webhooks(store.reader, [lease.lane.job]), webhook_key(lease.lane.job)
    data = describe_pair(store, *event.alert) if event.alert else event.job
    if not (webhooks and data):
        return store.transact(lambda tx: _put_off(tx, store, lease, event))
    payload = {"type": event.type, "timestamp": event.at, "data": data}
    body = to_json(payload, context={"prefix": store.settings.path_prefix.rstrip("/")})
    outcome = send(store, webhooks[0], event.id, body)

    def commit(tx: Transaction) -> None:
        lease.check(tx)
        if isinstance(outcome, int) and httpx.codes.is_success(outcome):
            tx.do("HINCRBY", key, "delivered", 1)
            tx.do("HDEL", key, "last_error", "last_error_at")
            return lease.finish(tx)
        error = outcome if isinstance(outcome, str) else f"The receiver answered {outcome}."
        tx.do("HSET", key, "last_error", error, "last_error_at", now().isoformat())
        tx.do("HINCRBY", key, "failures", 1)
        if outcome == HTTPStatus.GONE:
            tx.set(key, "disabled", "1")
            tx.do("HINCRBY", key, "given_up", lease.lane.size(store))
            return lease.lane.erase(tx)
        if now() - event.at > _RETRIED_FOR:
            tx.do("HINCRBY", key, "given_up", 1)
            return lease.finish(tx)
        pause = min(2**lease.attempt, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
        return lease.surrender(tx, pause, at_fault=True)

    return store.transact(commit)


def _put_off(tx: Transaction, store: Store, lease: Lease, event: Event) -> None:
    """The event of a hidden alert waits for it, and its day of attempts has yet to begin."""
    lease.finish(tx)
    if event.alert and (alert := revivable(tx, store, *event.alert)):
        pause = min(1 + (now() - alert.raised_at).total_seconds() / 10, _LONGEST_HIDDEN_SECONDS)
        lease.lane.enqueue(tx, [event.but(at=now()).model_dump_json()], pause)


def send(store: Store, webhook: WebhookRecord, event_id: str, body: bytes) -> int | str:
    """The answer's status, or why there is none. A library's message could quote the answer."""
    url, at = httpx.URL(webhook.url), now()
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(event_id, at, body),
    }
    try:
        addresses = allowed_addresses(store, webhook.url)
    except LookalikeError as error:
        return error.message
    except OSError:
        return "The host's name cannot be resolved."
    try:
        for address in addresses:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return asyncio.run(_post(url, address, headers, body))
    except TimeoutError:
        return f"The receiver did not answer within {_ANSWER_SECONDS} seconds."
    except (httpx.HTTPError, OSError):
        return "The receiver broke off, or does not speak HTTP."
    return "The receiver cannot be reached, or its certificate is not valid."


async def _post(url: httpx.URL, address: Address, headers: dict[str, str], body: bytes) -> int:
    """Asynchronous only for the deadline: httpx's own limits start anew with each byte."""
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        asyncio.timeout(_ANSWER_SECONDS),
        httpx.AsyncClient(verify=_tls(), trust_env=False, timeout=timeout) as client,
        client.stream(
            "POST",
            url.copy_with(host=str(address)),
            headers=headers,
            content=body,
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as answer,
    ):
        return answer.status_code
