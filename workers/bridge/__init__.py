"""Watches the cluster, asks the rules, and signals a workflow only when there is work."""
