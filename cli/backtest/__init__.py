"""`podfit backtest`: replays a table of usage through the recommender."""
