"""Webhooks: who is told of what, and where no event may be sent."""
