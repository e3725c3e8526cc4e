"""What all signals share: running their models, and filling them in."""
