"""`podfit demo`: a tour on a sandbox, with a real `podfit run`."""
