"""The page that reports on the results of `sparsr upscale` or `sparsr fuse`."""

from collections.abc import Sequence
from urllib.parse import quote

import numpy as np

from sparsr.report import facts, wording
from sparsr.report.entry import Entry
from sparsr.report.flags import FEWEST_TO_COMPARE, ranked
from sparsr.report.page import write_page
from sparsr.report.store import Store


def write_run(
    store: Store, entries: Sequence[Entry], passed_over: Sequence[tuple[str, str]]
) -> None:
    """`passed_over` has a name and a reason for each file that was left out."""
    embedded, stands_alone = store.embedded(entries[0]) if len(entries) == 1 else ({}, False)
    gains = [gain for entry in entries if (gain := entry.record.get("self_check_db")) is not None]
    write_page(
        store.page,
        "run.html",
        rows=ranked(entries),
        median_gain=float(np.median(gains)) if gains else None,
        has_errors=any(entry.measure("error") is not None for entry in entries),
        fewest_to_compare=FEWEST_TO_COMPARE,
        passed_over=passed_over,
        embedded=embedded,
        folder=quote(store.folder.name, errors="surrogateescape"),
        folder_name=store.folder.name,
        facts=facts,
        wording=wording,
    )
    if stands_alone:
        store.remove(entries[0])
