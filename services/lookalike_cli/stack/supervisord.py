"""Runs supervisord so that it outlives a full disk, which is when its parts need restarting.

Left as it is, it reports a line that it cannot log on its standard error, and dies when that fails.
"""

from contextlib import suppress
from typing import Any

from supervisor import loggers, supervisord


class DroppingLogHandler(loggers.RotatingFileHandler):  # type: ignore[misc]
    """Drops the lines for which there is no room."""

    def emit(self, record: Any) -> None:
        with suppress(OSError):
            # A rollover that failed has left it closed.
            if self.stream.closed:
                self.reopen()
            super().emit(record)

    def handleError(self) -> None:
        pass

    def close(self) -> None:
        with suppress(OSError):
            if not self.stream.closed:
                super().close()


if __name__ == "__main__":
    loggers.RotatingFileHandler = DroppingLogHandler
    supervisord.main()
