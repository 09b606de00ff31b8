"""Reads manifest files into a cluster state, for `podfit plan -f`."""
