"""Finding the same kind of thing, by one vector for the whole picture."""
