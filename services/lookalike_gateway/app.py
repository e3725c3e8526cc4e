"""The Flask application. It authenticates, validates, stores, enqueues and relays."""

import logging
import secrets
import time
from importlib import import_module
from importlib.metadata import version

from flask import Response, g, request
from flask_openapi import Info, OpenAPI

from lookalike.schemas import ErrorAnswer
from lookalike.service.settings import MB, Settings
from lookalike.storage.servers.store import Store
from lookalike_gateway import failures
from lookalike_gateway.guard import guard
from lookalike_gateway.parsing import SpoolingRequest
from lookalike_gateway.prefix import UnderPrefix
from lookalike_gateway.routes import pages

log = logging.getLogger(__name__)

# The modules in `routes`, in the order in which the API's documentation shows them.
_TOPICS = (
    "collections",
    "ingest",
    "sync",
    "images",
    "fields",
    "parts",
    "texts",
    "search",
    "duplicates",
    "labels",
    "bin",
    "watches",
    "jobs",
    "access",
    "recovery",
    "comparing",
    "vectors",
    "operations",
)
_HEADERS = {
    # The page runs its own modules and nothing else. Media come as blobs, or by signed addresses.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob: data:; media-src 'self' blob:; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_QUIET_PATHS = ("/healthz", "/readyz", "/metrics")


def create_app(settings: Settings) -> OpenAPI:
    app = OpenAPI(
        __name__,
        info=Info(title="Lookalike", version=version("lookalike")),
        security_schemes={"key": {"type": "http", "scheme": "bearer"}},
        validation_error_status=400,
        validation_error_model=ErrorAnswer,
        validation_error_callback=failures.answer,
        doc_ui=False,
        static_folder="web",
        static_url_path="/static",
    )
    app.openapi_version = "3.1.0"  # Client generators refuse 3.2, and nothing here needs it.
    app.wsgi_app = UnderPrefix(app.wsgi_app, settings.path_prefix)  # type: ignore[method-assign]
    app.request_class = SpoolingRequest
    app.url_map.merge_slashes = False
    app.config.update(
        MAX_CONTENT_LENGTH=32 * MB,  # The routes that take pictures raise it.
        MAX_FORM_PARTS=2 * settings.max_request_files + 100,
    )
    app.extensions["store"] = Store(settings)
    app.before_request(_begin)
    app.before_request(guard)
    app.after_request(_end)
    app.register_error_handler(Exception, failures.answer)
    for topic in _TOPICS:
        import_module(f"lookalike_gateway.routes.{topic}").routes.add_to(app)
    app.register_blueprint(pages.blueprint)
    return app


def _begin() -> None:
    g.request_id, g.started = secrets.token_hex(8), time.monotonic()


def _end(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["X-Request-Id"] = g.request_id
    # The route is logged and not the path, since a path may hold an image's id.
    fields = {
        "request": g.request_id,
        "method": request.method,
        "route": str(request.url_rule),
        "status": response.status_code,
        "seconds": round(time.monotonic() - g.started, 4),
        "key": g.key.id if "key" in g else None,
        "job": g.get("job"),
    }
    level = logging.DEBUG if request.path in _QUIET_PATHS else logging.INFO
    log.log(level, "Request ended", extra={"fields": fields})
    return response
