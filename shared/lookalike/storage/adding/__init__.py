"""From a request to queued files: uploads, archives, imports and manifests."""
