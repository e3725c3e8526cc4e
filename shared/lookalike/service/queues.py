"""The Celery application: a queue for each pool and shard, and the two messages on them."""

import os
import ssl

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings

WORK_TASK = "lookalike.work"
QUERY_TASK = "lookalike.query"
URGENT_QUEUE = "models-urgent"
"""The models pool takes from its two queues in turn, so a query waits for one batch at most."""


def celery_app(settings: Settings) -> Celery:
    # CELERY_* variables would override our settings, and may be meant for another program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    url = settings.require("broker_url")
    # Left to itself, kombu checks no certificate. Options in the URL take the place of these.
    verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    app = Celery("lookalike", broker=url, set_as_current=False)
    app.conf.update(
        broker_use_ssl=url.lower().startswith("rediss:") and verified,
        accept_content=["json"],
        task_ignore_result=True,
        # The ledger brings lost work back. Celery's own redelivery is slow, and runs long tasks
        # several times over, so messages are acknowledged early and never held in reserve.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_pool_limit=64,
        broker_transport_options={
            # Else kombu acknowledges in Redis, and a worker that loses it just then exits.
            "ack_emulation": False,
            "socket_connect_timeout": 2,
            "socket_timeout": 10,
            "socket_keepalive": True,
            "health_check_interval": 5,
        },
        # Celery kills a new child that takes longer than this to start, again and again.
        worker_proc_alive_timeout=120,
        # How long a query waits to hear that its process has died. Celery's own is ten seconds.
        worker_lost_wait=1,
        worker_hijack_root_logger=False,
    )
    return app


class Queues:
    """The sending side, for a process that need not be a worker."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        # A sender fails at once, where a worker reconnects without end.
        self._app.conf.broker_transport_options["max_retries"] = 0

    def announce(self, pool: str) -> None:
        self._send(WORK_TASK, pool, pool, expires=60)

    def ask(self, query: str, expires: float, queue: str = "search") -> None:
        self._send(QUERY_TASK, queue, query, expires)

    def _send(self, task: str, queue: str, argument: str, expires: float) -> None:
        try:
            self._app.send_task(task, [argument], queue=queue, expires=expires)
        except (OperationalError, RedisError) as error:
            raise LookalikeError("unavailable", "The broker (Redis) is unreachable.") from error
