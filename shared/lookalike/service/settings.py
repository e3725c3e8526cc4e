"""Settings, read from `LOOKALIKE_*` environment variables. docs/configuration.md lists them."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

KB, MB, GB = 2**10, 2**20, 2**30


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOOKALIKE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("lookalike"))
    """The local stack's data, and every worker's disk cache."""
    url: str | None = None
    api_key: str | None = Field(None, repr=False)
    """For a gateway, the admin key; for a client, the key to send."""

    redis_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    s3_endpoint: str | None = None
    """`https://host:port` or `http://host:port`; a bare `host:port` means plain HTTP."""
    s3_access_key: str | None = Field(None, repr=False)
    s3_secret_key: str | None = Field(None, repr=False)
    s3_bucket: str = "lookalike"
    s3_region: str = "us-east-1"

    embedding_model: str | None = None
    """The `embedding_model` that new collections start with."""

    max_file_bytes: PositiveInt = GB
    max_pixels: PositiveInt = 300_000_000
    max_request_bytes: PositiveInt = 8 * GB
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
    open_job_seconds: PositiveFloat = 45
    """A job that was left open closes after this long without a request."""
    job_retention_seconds: PositiveFloat = 7 * 24 * 3600
    orphan_seconds: PositiveFloat = 24 * 3600
    """How often objects that nothing refers to are looked for, and how old they must be."""

    log_level: str = "INFO"

    def require(self, name: str) -> str:
        """A setting that a gateway or a worker cannot run without."""
        value: str | None = getattr(self, name)
        if value is None:
            raise SystemExit(f"Set LOOKALIKE_{name.upper()}: this process cannot run without it.")
        return value
