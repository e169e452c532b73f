"""How much memory the process may use."""

import os


def available_bytes() -> float:
    if not hasattr(os, "sysconf"):
        return 2.0**40
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
