"""`podfit plan`, and the reading of manifest files into a cluster state for `-f`."""
