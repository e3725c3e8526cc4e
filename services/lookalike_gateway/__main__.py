"""`python -m lookalike_gateway` serves the API under gunicorn."""

import argparse
import gc

from flask import Flask
from gunicorn.app.base import BaseApplication

from lookalike.service.logs import start_logging
from lookalike.service.settings import Settings
from lookalike_gateway.app import create_app

# Requests mostly wait, for a search worker or for a job to end, so threads can be many.
_THREADS = 64


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, **options: object) -> None:
        self._settings, self._options = settings, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        # This runs before the processes are forked. They share the pages that nobody writes to.
        app = create_app(self._settings)
        gc.freeze()
        return app


def main() -> None:
    parser = argparse.ArgumentParser(prog="lookalike gateway")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8470)
    parser.add_argument("--processes", type=int, default=2)
    arguments, settings = parser.parse_args(), Settings()
    for name in ("admin_key", "redis_url", "broker_url", "s3_endpoint"):
        settings.require(name)
    start_logging(settings.log_level)
    host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
    Server(
        settings,
        bind=f"{host}:{arguments.port}",
        workers=arguments.processes,
        preload_app=True,
        worker_class="gthread",
        threads=_THREADS,
        keepalive=30,
        graceful_timeout=20,
        limit_request_line=8190,
        control_socket_disable=True,
        logconfig_dict={
            "root": {"level": "WARNING", "handlers": ["json"]},
            "loggers": {"gunicorn.error": {"level": "INFO"}, "gunicorn.access": {"level": "ERROR"}},
            "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
            "formatters": {"json": {"()": "lookalike.service.logs.JsonFormatter"}},
        },
    ).run()


if __name__ == "__main__":
    main()
