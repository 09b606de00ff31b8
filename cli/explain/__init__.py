"""`podfit explain`: why pods have their size."""
