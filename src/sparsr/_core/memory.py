"""How much memory the process may use."""

import math
import os
from functools import cache

import proclimits


@cache
def available_bytes() -> float:
    """The machine's memory or, if it is less, the quota of the container or SLURM job.

    Memory in use is not taken off, so that the answer holds throughout a run.
    """
    budget = proclimits.get_memory_budget()
    # A cluster without cgroups states its quota, in MiB, only in the environment. 0 means all.
    stated = os.environ.get("SLURM_MEM_PER_NODE", "")
    limits = [proclimits.get_machine_memory_bytes(), budget.limit if budget else None]
    limits.append(int(stated) * 2**20 if stated.isdecimal() else None)
    return min(filter(None, limits), default=math.inf)
