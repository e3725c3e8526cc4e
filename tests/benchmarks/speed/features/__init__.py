"""Every feature beside a floor, at a usual size and at ten times that."""
