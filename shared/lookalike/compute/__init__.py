"""Arrays, cores and processor instructions, for all the algorithms."""
