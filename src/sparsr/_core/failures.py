"""Any exception as one line for a user."""

from sparsr._core.errors import SparsrError


def describe_error(error: BaseException) -> str:
    if isinstance(error, SparsrError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; --max-memory makes sparsr work in smaller tiles"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"unexpected {type(error).__name__}: {error}"
