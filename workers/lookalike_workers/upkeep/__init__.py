"""Merging, deleting and sweeping. The extract pool runs it."""
