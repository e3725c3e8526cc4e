"""Settings, read from `LOOKALIKE_*` environment variables. docs/configuration.md lists them."""

from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lookalike.api.names import DEFAULT_MODEL
from lookalike.service.folders import downloads_folder

KB, MB, GB = 2**10, 2**20, 2**30
PATH_PREFIX = r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?$"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOOKALIKE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("lookalike"))
    """The local stack's data, and every worker's disk cache."""
    url: str | None = None
    api_key: str | None = Field(None, repr=False)
    """The key that a client sends. No server reads it."""
    admin_key: str | None = Field(None, repr=False)
    """The key that a gateway accepts as its admin's."""
    path_prefix: str = Field("", pattern=PATH_PREFIX)
    """Where a proxy shows the gateway, if the proxy does not say so itself."""

    redis_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    postings_url: str | None = Field(None, repr=False)
    """A node of a Redis Cluster, for an inverted index that outgrows the state's Redis."""
    s3_endpoint: str | None = None
    """`https://host:port` or `http://host:port`."""
    s3_access_key: str | None = Field(None, repr=False)
    s3_secret_key: str | None = Field(None, repr=False)
    s3_session_token: str | None = Field(None, repr=False)
    s3_bucket: str = "lookalike"
    s3_region: str | None = None

    shard: str | None = None
    """A search worker's share of every index, as `I/N`."""

    source_roots: str = ""
    """The folders under which files may be indexed in place, separated as in PATH."""

    embedding_model: str = DEFAULT_MODEL
    """The `embedding_model` that new collections start with, or `none`."""
    model_cache: Path = Field(
        default_factory=lambda data: downloads_folder(data["home"]) / "models"
    )
    """Embedding models, ready to run. All the homes of a machine share it."""

    read_text: bool = True
    """The `read_text` that new collections start with."""
    text_model: Path | None = None
    """A folder of models that read printed text in place of RapidOCR's own."""

    signals: str = ""
    """Further Python modules that each declare a signal, separated by commas."""

    max_file_bytes: PositiveInt = 32 * GB
    max_pixels: PositiveInt = 300_000_000
    max_request_bytes: PositiveInt = 33 * GB
    max_request_files: PositiveInt = 10_000
    max_manifest_bytes: PositiveInt = 256 * MB
    max_metadata_bytes: PositiveInt = 16 * KB
    max_archive_entries: PositiveInt = 1_000_000
    max_unpacked_bytes: PositiveInt = 64 * GB
    max_queued_files: PositiveInt = 2_000_000
    max_queued_queries: PositiveInt = 32

    decode_seconds: PositiveInt = 120
    """A picture that takes longer than this to decode is taken to have hung the decoder."""
    query_seconds: PositiveFloat = 60
    lease_seconds: PositiveFloat = 15
    """Work goes to another worker once its holder has been silent for this long."""
    rest_seconds: PositiveFloat = 60
    """A worker's process that has had no work for this long gives its memory back."""
    open_job_seconds: PositiveFloat = 45
    """A job that was left open closes after this long without a request."""
    job_retention_seconds: PositiveFloat = 7 * 24 * 3600
    bin_days: float = Field(30, ge=0, le=36_500)
    """How long an uploaded picture stays in the bin."""
    orphan_seconds: PositiveFloat = 24 * 3600
    """How often each collection is compared with the bucket, and swept of what it has left over."""

    log_level: str = "INFO"

    @field_validator("s3_endpoint")
    @classmethod
    def _with_scheme(cls, endpoint: str | None) -> str | None:
        """Plain HTTP to another machine has to be asked for."""
        if endpoint is None or "://" in endpoint:
            return endpoint
        local = urlsplit(f"//{endpoint}").hostname in ("localhost", "127.0.0.1", "::1")
        return f"{'http' if local else 'https'}://{endpoint}"

    @property
    def max_query_bytes(self) -> int:
        """Only a long video needs more, and a key that may only search should not fill a disk."""
        return min(self.max_file_bytes, GB)

    def require(self, name: str) -> str:
        """A setting that a gateway or a worker cannot run without."""
        value: str | None = getattr(self, name)
        if value is None:
            raise SystemExit(f"Set LOOKALIKE_{name.upper()}: this process cannot run without it.")
        return value
