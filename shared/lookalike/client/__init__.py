"""The Python client. docs/cli.md shows its use."""

from lookalike.client.jobs import JobError
from lookalike.client.verbs import Client

__all__ = ["Client", "JobError"]
