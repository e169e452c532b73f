"""Reading and writing the files that users bring. A format's library is imported on first use."""

from sparsr.io.base import source_files
from sparsr.io.dicom import Series, is_dicom, list_series
from sparsr.io.formats import is_readable, output_suffix, split_name
from sparsr.io.limits import check_output_size
from sparsr.io.reading import inspect, load
from sparsr.io.writing import bytes_to_write, check_output, save, staged

__all__ = [
    "Series",
    "bytes_to_write",
    "check_output",
    "check_output_size",
    "inspect",
    "is_dicom",
    "is_readable",
    "list_series",
    "load",
    "output_suffix",
    "save",
    "source_files",
    "split_name",
    "staged",
]
