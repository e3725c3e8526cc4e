"""The stored index, and a query's way to the workers that hold it."""
