"""Reading and writing the files that users bring. A format's library is imported on first use."""

from sparsr.io.base import source_files
from sparsr.io.dicom import Series, is_dicom, list_series
from sparsr.io.formats import is_readable as is_readable
from sparsr.io.formats import output_suffix as output_suffix
from sparsr.io.formats import split_name
from sparsr.io.limits import check_output_size as check_output_size
from sparsr.io.reading import inspect, load
from sparsr.io.writing import bytes_to_write as bytes_to_write
from sparsr.io.writing import check_output, save
from sparsr.io.writing import staged as staged

# The names imported "as" themselves serve the rest of the package, and are not for users.
__all__ = [
    "Series",
    "check_output",
    "inspect",
    "is_dicom",
    "list_series",
    "load",
    "save",
    "source_files",
    "split_name",
]
