"""Models and features to rankings."""
