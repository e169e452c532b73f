"""Truncated, corrupted and oversized files."""

import gzip
import shutil
import struct
import tempfile
import threading
import time
import tracemalloc
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sparsr import SparsrError, io
from sparsr._core.threads import parallel_map, using_threads
from sparsr.io.base import reported

SHARE = st.floats(0, 1, exclude_max=True)
PROPERTY = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])


def positions(image):
    """Damage can turn every colour grey, and a palette of greys loads as one sample."""
    return image.pixels.size // len(image.colour or "L")


def attempt(sample, which, damage, capfd):
    """Damage one of a sample's files, and return the image or None, after checking the outcome."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(sample.path.parent, Path(name, "in")))
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        file = files[int(which * len(files))]
        file.write_bytes(damage(bytearray(file.read_bytes())))
        out = Path(name, "out", "result" + io.output_suffix(sample.path))
        start = time.process_time()
        try:
            image = io.load(folder / sample.path.name)
            io.save(image, out)
        except SparsrError as error:
            assert name in str(error) and str(error).isprintable()
            assert not list(out.parent.glob("*"))
            image = None
        else:
            assert positions(io.load(out)) == positions(image)
        assert time.process_time() - start < 5
        assert capfd.readouterr() == ("", "")
        return image


@PROPERTY
@given(which=SHARE, share=SHARE)
def test_a_truncated_file_is_refused_unless_every_pixel_is_there(sample, capfd, which, share):
    image = attempt(sample, which, lambda data: data[: int(share * len(data))], capfd)
    if image is not None:
        np.testing.assert_array_equal(image.pixels, io.load(sample.path).pixels)


@PROPERTY
@given(
    which=SHARE,
    edits=st.lists(st.tuples(SHARE, st.binary(min_size=1, max_size=4)), min_size=1, max_size=4),
)
def test_a_corrupted_file_gives_one_line_or_a_valid_result(sample, capfd, which, edits):
    def corrupt(data):
        for share, replacement in edits:
            start = int(share**2 * len(data))  # Headers come first, and matter most.
            data[start : start + len(replacement)] = replacement
        return data

    attempt(sample, which, corrupt, capfd)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def claim_png(path, side):
    header = chunk(b"IHDR", struct.pack(">II5B", side, side, 8, 0, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)


def patched(marker, offset, layout):
    def claim(path, side):
        PIL.Image.new("L", (8, 8)).save(path)
        data = bytearray(path.read_bytes())
        struct.pack_into(layout, data, data.index(marker) + offset, side, side)
        path.write_bytes(data)

    return claim


def claim_tiff(path, side):
    tifffile.imwrite(path, np.zeros((8, 8), "u1"), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(side)


def claim_nifti(path, side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side, side, 1))
    header["vox_offset"] = 352
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def claim_nrrd(path, side):
    path.write_text(
        f"NRRD0004\ntype: uchar\ndimension: 2\nsizes: {side} {side}\nencoding: raw\n\n0"
    )


CLAIMS = {
    ".png": claim_png,
    ".jpg": patched(b"\xff\xc0", 5, ">HH"),
    ".gif": patched(b"GIF", 6, "<HH"),
    ".bmp": patched(b"BM", 18, "<II"),
    ".tif": claim_tiff,
    ".nii.gz": claim_nifti,
    ".nrrd": claim_nrrd,
}


@pytest.mark.parametrize("side", [12_000, 32_000])
@pytest.mark.parametrize("suffix", CLAIMS)
def test_a_tiny_file_that_claims_a_huge_image_is_refused_from_its_header(suffix, side, tmp_path):
    path = tmp_path / f"huge{suffix}"
    CLAIMS[suffix](path, side)
    tracemalloc.start()
    try:
        for read in (io.inspect, io.load):
            with pytest.raises(SparsrError, match=r"past the limit|cannot hold"):
                read(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_picture_past_pillows_limit_is_within_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    PIL.Image.new("L", (9, 9)).save(tmp_path / "large.jpg")
    assert io.load(tmp_path / "large.jpg").shape == (9, 9)
    assert PIL.Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("a.tif", (70_000, 70_000), "past the limit"),
        ("a.webp", (20_000, 9), "16,383 pixels a side"),
    ],
)
def test_an_oversized_result_is_refused_before_the_work(name, shape, cause, tmp_path):
    PIL.Image.new("L", (9, 9)).save(tmp_path / "small.png")
    with pytest.raises(SparsrError, match=cause):
        io.check_output(io.inspect(tmp_path / "small.png"), tmp_path / name, shape=shape)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", b"", "empty"),
        ("a.png", None, "No such file"),
        ("a.png", b"<html>Not found</html>", "not a PNG"),
        ("a.heic", bytes(200), "unsupported format"),
        ("a.hdr", bytes(348), "a.img, is missing"),
        ("a.mhd", b"ObjectType = Image\nElementDataFile = a.raw\n", "header is missing"),
        ("a.nhdr", b"NRRD0005\ntype: float\ndata file: a.raw", "lacks the line break"),
    ],
)
def test_the_cause_is_named(name, data, cause, tmp_path):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(SparsrError, match=f"{name}: .*{cause}"):
        io.load(tmp_path / name)


def test_a_flipped_bit_in_a_gzip_stream_is_noticed(tmp_path):
    volume = nibabel.Nifti1Image(np.zeros((40, 40, 40), "f4"), np.eye(4))
    data = bytearray(gzip.compress(volume.to_bytes(), compresslevel=0))
    data[5000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(data)
    with pytest.raises(SparsrError, match="CRC"):
        io.load(tmp_path / "a.nii.gz")


@pytest.mark.filterwarnings("error")
def test_reading_silences_its_own_warnings_and_no_other_threads():
    def warn(_=None):
        warnings.warn("a patient's name", stacklevel=1)

    def read(has_begun, may_end):
        with using_threads(2), reported(Path("scan"), "read"):
            has_begun.set()
            may_end.wait(30)
            warn()
            parallel_map(warn, range(2))

    turns = [(threading.Event(), threading.Event()) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        readers = []
        for has_begun, may_end in turns:
            readers.append(pool.submit(read, has_begun, may_end))
            has_begun.wait(30)
        for reader, (_, may_end) in zip(readers, turns, strict=True):  # the first leaves first
            may_end.set()
            reader.result()
            with pytest.raises(UserWarning):
                warn()
