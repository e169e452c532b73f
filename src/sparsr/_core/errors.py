"""The exceptions that bad input raises, and any exception as one line for a user."""


class SparsrError(ValueError):
    """Input that sparsr cannot use. The message is one line, and names the cause."""


class TooLittleData(SparsrError):
    """The images are too few, too small or too flat to learn from."""


class NothingToRestore(SparsrError):
    """A volume has no thick axis, and no factor was asked for. A cohort passes over it."""


def describe_error(error: BaseException) -> str:
    """Any error as the one line that the command would print."""
    if isinstance(error, SparsrError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; --max-memory makes sparsr work in smaller tiles"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"unexpected {type(error).__name__}: {error}"
