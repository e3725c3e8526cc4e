"""The local stack: the same servers and processes as in production, supervised on loopback."""
