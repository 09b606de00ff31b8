"""The checks of `podfit doctor`, one module for each part of an installation."""
