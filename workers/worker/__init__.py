"""The Temporal worker, which runs the workflows and their activities."""
