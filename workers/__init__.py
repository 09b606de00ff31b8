"""The processes: the worker, the bridge, the webhook and the recommender."""
