"""Orchestration only: deterministic, with no I/O."""
