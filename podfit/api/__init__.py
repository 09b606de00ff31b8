"""Models of the Kubernetes objects that podfit reads and writes."""
