"""Idempotent steps: read the cluster, call a rule, write the cluster."""
