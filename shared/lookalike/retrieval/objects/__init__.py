"""Finding pictures by their objects (paper B)."""
