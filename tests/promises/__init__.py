"""Drives podfit's rules through random lives of a cluster in memory, and checks the promises throughout."""
