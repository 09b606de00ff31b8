"""The admission webhook. It answers from its cache, and never talks to Temporal."""
