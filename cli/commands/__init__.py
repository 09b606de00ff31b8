"""The commands of `podfit`, one module for each family."""
