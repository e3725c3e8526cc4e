"""Redis, the broker and the object store, and the transaction that changes them."""
