"""Whatever is started: the worker, the bridge, the webhook and the command line."""
