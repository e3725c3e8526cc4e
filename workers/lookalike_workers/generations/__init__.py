"""Deciding when to learn, and building a model's next generation."""
