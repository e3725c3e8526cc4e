"""The rules that every side of the HTTP API shares: errors, names, ids and values."""
