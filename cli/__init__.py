"""Every command, its output, and the reading of manifests. No process imports it."""
