"""Watches: which pictures are to be screened against which list, and the alerts of that."""
