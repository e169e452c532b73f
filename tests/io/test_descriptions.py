"""Spacings, units, marks and sidecars, as real files state them or leave them out."""

import gzip
import json
import zlib
from dataclasses import replace

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL.ExifTags import IFD

from sparsr import Image, SparsrError, io
from sparsr._core.threads import using_threads

VOXELS = np.random.default_rng(0).random((6, 5, 4)).astype("f4")
THICK = np.diag([1.0, 1, 4, 1])


def write_nrrd(path, *fields):
    lines = ["NRRD0005", "type: float", "dimension: 3", "sizes: 6 5 4", "endian: little"]
    header = "\n".join([*lines, "encoding: raw", *fields, "", ""])
    path.write_bytes(header.encode() + VOXELS.tobytes("F"))
    return path


def test_a_spacing_that_is_not_stated_is_marked(tmp_path):
    for name in ("zero.nii", "zero.hdr"):
        nibabel.save(nibabel.Nifti1Image(VOXELS, None), tmp_path / name)
        data = bytearray((tmp_path / name).read_bytes())
        data[88:92] = bytes(4)  # pixdim[3]
        (tmp_path / name).write_bytes(data)
    stack = {"data": VOXELS.T, "photometric": "minisblack"}
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    tifffile.imwrite(tmp_path / "a.ome.tif", metadata=sizes, **stack)
    tifffile.imwrite(tmp_path / "a.tif", imagej=True, metadata={"axes": "ZYX"}, **stack)
    write_nrrd(tmp_path / "a.nrrd", "spacings: 0.5 0.5 nan")
    for name in ("zero.nii", "zero.hdr", "a.ome.tif", "a.tif", "a.nrrd"):
        assert io.inspect(tmp_path / name).unstated_spacing == "Z", name
    assert io.inspect(write_nrrd(tmp_path / "b.nrrd")).unstated_spacing == "XYZ"
    assert io.inspect(write_nrrd(tmp_path / "c.nrrd", "spacings: 1 1 1")).unstated_spacing == ""


@pytest.mark.parametrize(("shift", "is_noted"), [(0.001, False), (40, True)])
def test_transforms_that_disagree_are_reported(shift, is_noted, tmp_path):
    volume = nibabel.Nifti1Image(VOXELS, THICK)
    volume.set_qform(
        nibabel.affines.from_matvec(THICK[:3, :3], [shift, 0, 0]), 1, update_affine=False
    )
    volume.to_filename(tmp_path / "in.nii")
    assert ("the sform is used" in str(io.inspect(tmp_path / "in.nii").notes)) == is_noted


def test_units_are_honoured(repeated, tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2e-5}
    sizes |= {"axes": "ZYX", "PhysicalSizeZUnit": "dm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOXELS.T, photometric="minisblack", metadata=sizes)
    grid = "space dimension: 3", "space directions: (0.5,0,0) (0,0.5,0) (0,0,2000)"
    write_nrrd(tmp_path / "a.nrrd", *grid, 'space units: "microns" "um" "nm"')
    for name in ("a.ome.tif", "a.nrrd"):
        image = io.load(tmp_path / name)
        io.save(image, tmp_path / "out.nii", overwrite=True)
        header = nibabel.load(tmp_path / "out.nii").header
        assert header.get_xyzt_units()[0] == "micron"
        assert header.get_zooms() == pytest.approx((0.5, 0.5, 2))
    io.save(repeated(image, Z=4), tmp_path / "out.nrrd")
    header = (tmp_path / "out.nrrd").read_bytes()
    assert b"(0,0,0.5)\n" in header and b'space units: "microns" "microns" "microns"' in header


def test_micro_manager_s_files_are_ome(tmp_path, monkeypatch):
    sizes = {"axes": "TZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 1}
    stack = np.zeros((2, 5, 6, 7), "u2")
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=sizes | {"TimeIncrement": 3})
    index = np.array([(0, z, t, 0, 0) for t in range(2) for z in range(5)], "u4")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        index[:, 4] = [page.offset for page in tiff.pages]
    summary = {"MicroManagerVersion": "2.0.1", "Frames": 2, "Slices": 5, "Channels": 1}
    own = {"MajorVersion": 0, "Summary": summary, "IndexMap": index}
    monkeypatch.setattr(tifffile.TiffPage, "is_micromanager", True)
    monkeypatch.setattr(tifffile.TiffFile, "micromanager_metadata", own)
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        assert tiff.series[0].kind == "mmstack"
    image = io.load(tmp_path / "a.ome.tif")
    assert (image.kind, image.axes, image.metadata["time_step"]) == ("microscopy", "TZYX", 3)
    assert image.spacing == pytest.approx((1, 0.2, 0.2))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_exif_s_mark_of_adobe_rgb_is_kept(suffix, tmp_path):
    tags = PIL.Image.Exif()
    tags[IFD.Exif] = {0xA001: 0xFFFF, IFD.Interop: {1: "R03"}}
    PIL.Image.new("RGB", (8, 8)).save(tmp_path / "in.jpg", exif=tags)
    io.save(io.load(tmp_path / "in.jpg"), tmp_path / f"out{suffix}")
    with PIL.Image.open(tmp_path / f"out{suffix}") as made:
        assert made.getexif().get_ifd(IFD.Interop) == {1: "R03"}


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_only_an_opaque_alpha_is_dropped_for_jpeg(mode, tmp_path):
    picture = PIL.Image.new("RGBA", (8, 8), (90, 90, 90, 255)).convert(mode)
    picture.save(tmp_path / "opaque.png")
    io.check_output(io.inspect(tmp_path / "opaque.png"), tmp_path / "out.jpg")
    io.save(io.load(tmp_path / "opaque.png"), tmp_path / "out.jpg")
    assert (np.asarray(PIL.Image.open(tmp_path / "out.jpg")) == 90).all()
    picture.putpixel((3, 3), (90,) * (len(mode) - 1) + (254,))
    picture.save(tmp_path / "clear.png")
    with pytest.raises(SparsrError, match="alpha"):
        io.check_output(io.inspect(tmp_path / "clear.png"), tmp_path / "other.jpg")


def test_sidecars_are_inherited_however_a_file_is_reached(tmp_path, monkeypatch):
    folder = tmp_path / "sub-01/ses-1/anat"
    folder.mkdir(parents=True)
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "T2w.json").write_text('{"SliceThickness": "3", "MRAcquisitionType": "3D"}')
    (tmp_path / "acq-other_T2w.json").write_text('{"SliceThickness": 9}')
    own = '{"Modality": "MR", "MRAcquisitionType": "2D", "SliceEncodingDirection": "j-", "a": "é"}'
    (folder / "sub-01_ses-1_T2w.json").write_text(own, encoding="latin-1")
    nibabel.Nifti1Image(VOXELS, THICK).to_filename(folder / "sub-01_ses-1_T2w.nii")
    monkeypatch.chdir(folder)
    image = io.inspect("sub-01_ses-1_T2w.nii")
    assert (image.thickness, image.modality, image.encoding) == (3, "MR", "2D")
    assert image.metadata["slice_axis"] == "Y"


@pytest.fixture
def result(tmp_path):
    volume = nibabel.Nifti1Image(VOXELS, THICK)
    volume.header["db_name"], volume.header["descrip"] = b"Roe^Ann", b"TE=90"
    volume.to_filename(tmp_path / "in.nii")
    fields = {"PatientName": "Roe^Ann", "EchoTime": 0.09, "SliceThickness": 3}
    (tmp_path / "in.json").write_text(json.dumps(fields))
    image = io.load(tmp_path / "in.nii")
    notes = ["Roe^Ann.0001.ima is a copy"]
    more = {"notes": notes, "record": {"method": "cascade", "notes": notes}}
    return replace(image, metadata=image.metadata | more)


def test_a_result_says_what_it_is_and_not_whose(result, tmp_path):
    io.save(result, tmp_path / "out.nii")
    description = nibabel.load(tmp_path / "out.nii").header["descrip"].item()
    assert description.startswith(b"sparsr") and description.endswith(b"TE=90")
    fields = json.loads((tmp_path / "out.json").read_text())
    assert (fields["SuperResolution"]["method"], fields["EchoTime"]) == ("cascade", 0.09)
    assert "SliceThickness" not in fields
    assert not any(b"Roe" in path.read_bytes() for path in tmp_path.glob("out.*"))
    (tmp_path / "out.nii").unlink()
    assert io.save(result, tmp_path / "out.nii") == []


@pytest.mark.parametrize("stem", ["in", "mine"])
def test_a_sidecar_replaces_no_file_of_the_user_s(result, stem, tmp_path):
    (tmp_path / "mine.json").write_text('{"SliceThickness": 5}')
    before = (tmp_path / f"{stem}.json").read_bytes()
    assert "sidecar" in io.save(result, tmp_path / f"{stem}.nii.gz", overwrite=True)[0]
    assert (tmp_path / f"{stem}.json").read_bytes() == before
    assert "SuperResolution" in (tmp_path / f"{stem}.nii.gz.json").read_text()
    assert io.inspect(tmp_path / f"{stem}.nii.gz").thickness is None


@pytest.mark.parametrize("order", "CF")
def test_a_large_volume_is_one_gzip_stream_on_any_number_of_threads(order, tmp_path):
    voxels = np.asarray(np.random.default_rng(0).integers(0, 9, (150, 140, 70, 2)), "f4", order)
    for threads in (1, 3):
        with using_threads(threads):
            io.save(Image(voxels, "XYZT"), tmp_path / f"{threads}.nii.gz")
    packed, stream = (tmp_path / "1.nii.gz").read_bytes(), zlib.decompressobj(31)
    assert packed == (tmp_path / "3.nii.gz").read_bytes()
    assert stream.decompress(packed) == gzip.decompress(packed) and not stream.unused_data
    assert np.array_equal(nibabel.load(tmp_path / "1.nii.gz").dataobj, voxels)
