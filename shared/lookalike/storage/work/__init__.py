"""Work for the pools: the ledger that queues it, and the jobs that report on it."""
