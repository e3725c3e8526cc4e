"""The `lookalike` command and the local stack."""
