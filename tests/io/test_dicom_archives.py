"""DICOM in archives, and behind a DICOMDIR."""

import pickle
import shutil
import tarfile
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from dicom_builders import slices, truth, write
from numpy.testing import assert_array_equal
from pydicom.fileset import FileSet

from sparsr import SparsrError, io
from sparsr._core.keeping import keeping
from sparsr.io import limits
from sparsr.io.dicom import damage, search


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which every test must leave empty."""
    folder = tmp_path / "deep" / "scratch"
    folder.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


def packed(folder, kind="zip"):
    return Path(shutil.make_archive(folder, kind, folder))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_read_as_its_folder(kind, tmp_path):
    write(tmp_path / "study" / "t1", slices())
    write(tmp_path / "study" / "t2", slices(volume=1, SeriesNumber=6))
    (tmp_path / "study" / "t1" / "._im000.dcm").write_bytes(bytes(200))
    archive = packed(tmp_path / "study", kind)
    listed = pickle.loads(pickle.dumps(io.list_series(archive)))
    assert [series.key for series in listed] == ["5", "6"]
    for choice in (listed[1], 6):
        image = io.load(archive, series=choice)
        assert_array_equal(image.pixels, truth(volumes=[1]))
        assert io.source_files(image) == (archive,)


def test_a_run_unpacks_and_parses_once_and_leaves_nothing(tmp_path, monkeypatch, scratch):
    for number in range(3):
        write(tmp_path / "study" / f"{number}", slices(volume=number, SeriesNumber=number + 1))
    archive, calls = packed(tmp_path / "study", "gztar"), Counter()

    def counted(function):
        return lambda *given: calls.update([function.__name__]) or function(*given)

    monkeypatch.setattr(search, "unpacked", counted(search.unpacked))
    monkeypatch.setattr(damage, "read_header", counted(damage.read_header))
    with keeping():
        for number, series in enumerate(io.list_series(archive)):
            io.inspect(archive, series=series)
            assert_array_equal(io.load(archive, series=series).pixels, truth(volumes=[number]))
        assert calls == {"unpacked": 1, "read_header": 3 * 8}
        for name in "abc":
            io.load(shutil.copy(archive, tmp_path / f"{name}.tgz"), series=1)
        assert len(list(scratch.iterdir())) == 2


def test_a_run_remembers_few_frames_and_none_of_a_file_that_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(damage, "_MOST_REMEMBERED_FRAMES", 5)
    folder, parsed, read_header = write(tmp_path / "t2", slices()), [], damage.read_header
    monkeypatch.setattr(damage, "read_header", lambda f: parsed.append(f) or read_header(f))
    with keeping():
        [series] = io.list_series(folder)
        assert_array_equal(io.load(folder, series=series).pixels, truth())
        assert len(parsed) == 8 + 3
        write(folder, slices(volume=1, RescaleSlope=2, RescaleIntercept=0))
        assert_array_equal(io.load(folder).pixels, 2 * truth(volumes=[1]))


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["../../{}.dcm", "{root}/{}.dcm", "same.dcm"])
def test_no_name_leaves_the_temporary_folder_or_hides_another(name, tmp_path):
    files = sorted(write(tmp_path / "in", slices()).iterdir())
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for number, file in enumerate(files):
            archive.writestr(name.format(number, root=tmp_path), file.read_bytes())
    before = set(tmp_path.rglob("*"))
    assert_array_equal(io.load(tmp_path / "in.zip").pixels, truth())
    assert set(tmp_path.rglob("*")) == before


def test_links_in_an_archive_are_not_followed(tmp_path):
    with tarfile.open(tmp_path / "in.tar", "w") as archive:
        link = tarfile.TarInfo("link.dcm")
        link.type, link.linkname = (
            tarfile.SYMTYPE,
            str(min(write(tmp_path / "in", slices()).iterdir())),
        )
        archive.addfile(link)
    with pytest.raises(SparsrError, match="holds no DICOM image"):
        io.load(tmp_path / "in.tar")


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_UNPACKED_BYTES", 3000), ("MAX_UNPACKED_FILES", 7)]
)
def test_an_archive_past_the_limits_is_refused_unopened(limit, value, tmp_path, monkeypatch):
    archive = packed(write(tmp_path / "in", slices()))
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.delattr(tempfile, "TemporaryDirectory")
    with pytest.raises(SparsrError, match=f"limit of {value:,}"):
        io.load(archive)


def test_a_tar_is_known_by_its_contents_and_checked_by_its_checksum(tmp_path):
    folder = write(tmp_path / "in", slices())
    assert_array_equal(io.load(packed(folder, "tar").rename(tmp_path / "a.tgz")).pixels, truth())
    data = (archive := packed(folder, "gztar")).read_bytes()
    archive.write_bytes(data[:-8] + bytes(4) + data[-4:])
    with pytest.raises(SparsrError, match="damaged"):
        io.load(archive)


def test_a_tar_cut_between_two_files_is_refused(tmp_path):
    archive = packed(write(tmp_path / "in", slices()), "tar")
    with tarfile.open(archive) as opened:
        last = opened.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:last])
    with pytest.raises(SparsrError, match="archive is truncated"):
        io.load(archive)


def test_a_damaged_slice_is_named_by_its_place_in_the_archive(tmp_path):
    file = min(write(tmp_path / "in", slices()).iterdir())
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(SparsrError, match=r"in\.zip.im000\.dcm: cannot read"):
        io.load(packed(tmp_path / "in"))


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    disc = FileSet()
    for dataset in slices(StudyDate="20200101", StudyTime="12", StudyID="1"):
        disc.add(dataset)
    disc.write(tmp_path / "disc")
    disc._stage["t"].cleanup()
    for path in (tmp_path / "disc", tmp_path / "disc" / "DICOMDIR"):
        assert_array_equal(io.load(path).pixels, truth())
