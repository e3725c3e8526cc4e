"""Learning a collection's labels, and the reviews and answers that rest on them."""
