"""Time sparsr beside its peers. A ratio is a row's time over that of its task's first row."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import commands, flows, kernels, methods, preview, solvers

PARTS = {
    part.__name__: part
    for part in (
        *(solvers.coders, solvers.learning, solvers.drop_in, solvers.memory),
        *(methods.pictures, methods.volumes, methods.large),
        *(commands.start, commands.verbs, commands.cohort, commands.cluster),
        *(flows.fusion, flows.guides, flows.exams, flows.series),
        *(flows.dicom, flows.report, flows.options),
        preview.previews,
        kernels.hottest,
    )
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    firsts = {}
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in PARTS[name](Path(scratch)):
                ratio = row.seconds / firsts.setdefault(row.task, row.seconds)
                peak = f"{row.peak_bytes / 1e6:5.0f} MB" if row.peak_bytes else ""
                timing = f"{row.seconds:9.4f} s {ratio:8.2f}x {peak:8}"
                print(f"{row.task:40} {row.program:38} {timing} {row.note}", flush=True)


if __name__ == "__main__":
    main()
