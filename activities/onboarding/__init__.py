"""The steps that keep a VPA for a labelled workload."""
