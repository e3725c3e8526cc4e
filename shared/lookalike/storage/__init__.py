"""The only code that names a Redis key or an object path."""
