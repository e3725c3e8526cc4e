"""A webhook's receiver, on a port of its own."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

from standardwebhooks import Webhook

PRIVATE = "only the receiver knows this"


class Receiver(ThreadingHTTPServer):
    """It answers with `status`, once `answering` is set. `requests` has all that it was sent."""

    def __init__(self, status=204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.answering, self.requests = status, threading.Event(), []
        self.arrivals = {}
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def events(self, secret, type, collection):
        """The data of those that it has accepted, by id. Each signature is checked."""
        return {
            headers["webhook-id"]: self._verified(secret, body, headers)["data"]
            for headers, body, status in list(self.requests)
            if status < 300
            and json.loads(body)["type"] == type
            and json.loads(body)["data"]["collection"] == collection
        }

    def _verified(self, secret, body, headers):
        """As at its arrival. The library refuses what is over five minutes old."""
        with patch("standardwebhooks.webhooks.datetime", wraps=datetime) as clock:
            clock.now.return_value = self.arrivals[headers["webhook-signature"]]
            return Webhook(secret).verify(body, headers)

    def handle_error(self, *_):
        """A sender may have given up, or been killed."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, body = self.server.status, self.rfile.read(int(self.headers["Content-Length"]))
        self.server.arrivals[self.headers["webhook-signature"]] = datetime.now(UTC)
        self.server.requests.append((self.headers, body, status))
        self.server.answering.wait()
        if not status:
            return self.wfile.write(f"{PRIVATE}\r\n\r\n".encode())
        self.send_response(status, PRIVATE)
        self.send_header("Location", self.server.url + "/elsewhere")
        self.send_header("Content-Length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass
