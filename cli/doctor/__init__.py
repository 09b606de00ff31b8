"""`podfit doctor` and its checks, one module for each part of an installation."""
