"""The routes, by topic. Each parses, calls one function and answers."""
