"""`podfit history` and `podfit savings`. Both read only Kubernetes, so Temporal's retention does not matter."""
