"""The exceptions that bad input raises."""


class SparsrError(ValueError):
    """Input that sparsr cannot use. The message is one line, and names the cause."""


class TooLittleData(SparsrError):
    """The images are too few, too small or too flat to learn from."""
