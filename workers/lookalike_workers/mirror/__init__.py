"""A worker's local copy of a collection's index and model."""
