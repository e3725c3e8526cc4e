"""Connecting to the object store: its address, region, credentials and retries."""

import os
from http import HTTPStatus

import urllib3
from minio import Minio
from minio.credentials.credentials import Credentials
from minio.credentials.providers import Provider, StaticProvider

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings

# minio-py's own pool waits five minutes for an answer, and tries five times.
_TIMEOUT = urllib3.Timeout(connect=2, read=30)
# A store that is down is reported at once. One that says SlowDown gets about six seconds.
# Every call that we make can be repeated.
_RETRIES = urllib3.Retry(
    total=None,
    connect=1,
    read=1,
    other=0,
    redirect=False,
    status=6,
    status_forcelist=(
        HTTPStatus.TOO_MANY_REQUESTS,
        HTTPStatus.INTERNAL_SERVER_ERROR,
        HTTPStatus.SERVICE_UNAVAILABLE,
    ),
    allowed_methods=None,
    backoff_factor=0.1,
    backoff_jitter=0.1,
    raise_on_status=False,
    # MinIO asks for a minute, which is longer than a lease.
    respect_retry_after_header=False,
)


def connect(settings: Settings, connections: int) -> Minio:
    endpoint = urllib3.util.parse_url(settings.require("s3_endpoint"))
    return Minio(
        endpoint=endpoint.netloc or "",
        secure=endpoint.scheme == "https",
        region=_region(settings, endpoint.host or ""),
        credentials=_credentials(settings),
        http_client=urllib3.PoolManager(maxsize=connections, timeout=_TIMEOUT, retries=_RETRIES),
    )


def _region(settings: Settings, host: str) -> str | None:
    """Given none, minio-py reads it from an AWS host's name, or else asks each bucket for its."""
    if settings.s3_region or host.endswith((".amazonaws.com", ".amazonaws.com.cn")):
        return settings.s3_region
    if settings.s3_access_key:
        return "us-east-1"
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


def _credentials(settings: Settings) -> Provider:
    if settings.s3_access_key or settings.s3_secret_key:
        keys = settings.require("s3_access_key"), settings.require("s3_secret_key")
        return StaticProvider(*keys, settings.s3_session_token)
    return _StandardChain()


class _StandardChain(Provider):
    """Wherever AWS's own tools look: variables, profiles, web identity, and the machine's role."""

    def __init__(self) -> None:
        import botocore.session  # Slow to import, and most stores have keys of their own.

        self._session = botocore.session.get_session()

    def retrieve(self) -> Credentials:
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            if (found := self._session.get_credentials()) is None:
                raise NoCredentialsError
            # This renews those that are about to expire.
            current = found.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise LookalikeError(
                "unavailable",
                f"The object store needs credentials ({error}). Set LOOKALIKE_S3_ACCESS_KEY and "
                "LOOKALIKE_S3_SECRET_KEY, or give this process an AWS role or profile.",
            ) from None
        return Credentials(current.access_key, current.secret_key, current.token)
