"""What `podfit bridge`, `worker` and `run` each add to the service. A process imports only its own."""
