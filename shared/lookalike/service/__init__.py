"""What every process needs in order to run: its settings, its log and its queues."""
