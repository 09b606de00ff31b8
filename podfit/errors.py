"""The error that the command line shows without a traceback."""


class PodfitError(Exception):
    """Something the user can fix. The message is one line: what is wrong and what to do."""
