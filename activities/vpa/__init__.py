"""The steps of a VPA's sync, each in a file of its name, and what they share."""
