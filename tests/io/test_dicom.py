import pickle
import shutil
import subprocess
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

from sparsr import SparsrError, io


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def errors_in(file):
    found = subprocess.run(["dciodvfy", file], capture_output=True, check=False).stderr
    lines = found.decode("latin-1").splitlines()
    assert {"MRImage", "CTImage", "SCImage"} & set(lines)
    return {line for line in lines if line.startswith("Error")}


@pytest.fixture(params=["classic", "enhanced"])
def source(request, scanner, tmp_path):
    if request.param == "enhanced":
        datasets = [scanner.enhanced([1.5] * 5)]
    else:
        datasets = scanner.slices(LargestImagePixelValue=5, SeriesDescription="T2" * 32)
    for dataset in datasets:
        dataset.private_block(0x29, "VENDOR", create=True).add_new(1, "LO", "secret")
        if "LargestImagePixelValue" in dataset:
            dataset["LargestImagePixelValue"].VR = "SS"
    return scanner.write(tmp_path / "source", datasets)


def test_each_slice_is_rescaled_by_its_own_slope(scanner, tmp_path):
    slopes = np.array([0.5, 1.25, 2, 3.5, 700])
    slices = scanner.slices(RescaleIntercept=-3)
    for dataset, slope in zip(slices, slopes, strict=True):
        dataset.RescaleSlope = slope
    classic = io.load(scanner.write(tmp_path / "classic", slices))
    enhanced = io.load(scanner.write(tmp_path / "enhanced", [scanner.enhanced(slopes)]))
    np.testing.assert_allclose(classic.pixels, scanner.volume * slopes - 3)
    np.testing.assert_allclose(enhanced.pixels, scanner.volume * slopes)
    assert (classic.thickness, enhanced.thickness) == (3, 3)


def test_a_study_splits_by_series_echo_type_and_orientation(scanner, tmp_path):
    other = {"SeriesInstanceUID": "1.2.826.9", "SeriesNumber": 12}
    stacks = [
        scanner.slices(scanner.volume + 1, EchoNumbers=1),
        scanner.slices(scanner.volume + 2, EchoNumbers=1, ImageType=["ORIGINAL", "PRIMARY", "P"]),
        scanner.slices(scanner.volume + 3, EchoNumbers=2),
        scanner.slices(scanner.volume + 4, np.eye(4), AcquisitionNumber=1, **other),
        scanner.slices(scanner.volume + 5, np.eye(4)[[2, 0, 1, 3]], AcquisitionNumber=2, **other),
    ]
    report = scanner.slices(SOPClassUID=uid.BasicTextSRStorage)[0]
    stripped = scanner.slices(InstanceNumber=99)[0]
    del report.PixelData, stripped.PixelData
    scanner.write(tmp_path, [*(one for stack in stacks for one in stack), report, stripped])
    (tmp_path / "README").write_text("A study")
    (tmp_path / "._IM000.dcm").write_bytes(bytes(200))

    found = io.list_series(tmp_path)
    assert [series.key for series in found] == ["3-1", "3-2", "3-3", "12-1", "12-2"]
    assert [series.plane for series in found[3:]] == ["axial", "sagittal"]
    assert found[0].shape == (12, 10, 5)
    assert found[0].spacing == pytest.approx((0.8, 0.9, 4), abs=1e-5)
    assert "Doe" not in repr(found) + repr(io.inspect(tmp_path, series="3-1"))
    for offset, series in enumerate(found, 1):
        for choice in (series.key, pickle.loads(pickle.dumps(series))):
            assert (io.load(tmp_path, series=choice).pixels == scanner.volume + offset).all()
    with pytest.raises(SparsrError, match=r"5 series \(3-1, .*--series"):
        io.load(tmp_path)
    with pytest.raises(SparsrError, match="no series 4"):
        io.load(tmp_path, series=4)


def test_a_series_is_found_in_subfolders_and_copies_count_once(scanner, tmp_path):
    scanner.write(tmp_path / "DICOM" / "S1", scanner.slices() + scanner.slices()[:2])
    assert io.list_series(tmp_path) == []
    assert (io.load(tmp_path).pixels == scanner.volume).all()


def test_files_without_a_preamble_are_read(scanner, tmp_path):
    for index, dataset in enumerate(scanner.slices()):
        del dataset.file_meta
        dataset.save_as(tmp_path / f"I.{index:03}", implicit_vr=True)
    assert (io.load(tmp_path).pixels == scanner.volume).all()


@pytest.mark.parametrize("kept", [(0, 1, 3, 4), (0, 1, 3), (1, 3, 4), (0, 1, 4)])
def test_a_missing_slice_is_named(scanner, kept, tmp_path):
    slices = scanner.slices()
    scanner.write(tmp_path, [slices[index] for index in kept])
    position = "{:.2f}, {:.2f}, {:.2f}".format(*slices[2].ImagePositionPatient)
    with pytest.raises(SparsrError, match=f"missing at position .{position}"):
        io.load(tmp_path)


def test_a_damaged_end_slice_spoils_its_own_series_only(scanner, tmp_path):
    scanner.write(tmp_path, scanner.slices()[:1], uid.RLELossless)
    [end] = tmp_path.iterdir()
    end.write_bytes(end.read_bytes()[:-50])
    other = scanner.slices(SeriesInstanceUID="1.2.826.9", SeriesNumber=4)
    scanner.write(tmp_path, scanner.slices()[1:] + other)
    (tmp_path / "lost.dcm").touch()
    spoiled, whole, stray = io.list_series(tmp_path)
    assert stray.problem == "lost.dcm is truncated or damaged"
    assert io.load(tmp_path, series=whole).shape == (12, 10, 5)
    for choice in (spoiled, "3"):
        with pytest.raises(SparsrError, match=f"{end.name} is truncated"):
            io.load(tmp_path, series=choice)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_an_end_slice_is_missed_wherever_it_is_cut(scanner, tmp_path, syntax):
    scanner.write(tmp_path, scanner.slices()[:1], syntax)
    [end] = tmp_path.iterdir()
    whole = end.read_bytes()
    scanner.write(tmp_path, scanner.slices()[1:3], syntax)
    for length in range(whole.rindex(b"\xe0\x7f\x10\x00") + 12):
        end.write_bytes(whole[:length])
        with pytest.raises(SparsrError):
            io.load(tmp_path)


@pytest.mark.parametrize("spacing", [0.35, 0.55, 4.0])
def test_rounded_positions_give_an_unsheared_grid(scanner, spacing, tmp_path):
    affine = scanner.affine * [1, 1, spacing / 4, 1]
    slices = scanner.slices(np.zeros((2, 2, 30), "i2"), affine)
    for dataset in slices:
        dataset.ImagePositionPatient = [f"{value:.1f}" for value in dataset.ImagePositionPatient]
    found = io.inspect(scanner.write(tmp_path, slices)).affine
    np.testing.assert_allclose(found, affine, atol=0.03)
    np.testing.assert_allclose(found[:3, :2].T @ found[:3, 2], 0, atol=1e-5)


def test_a_tilted_gantry_keeps_its_shear(scanner, repeated, tmp_path):
    affine = np.diag([1.0, 1, 3, 1])
    affine[1, 2] = 0.8
    result = repeated(io.load(scanner.write(tmp_path / "in", scanner.slices(affine=affine))), Z=2)
    np.testing.assert_allclose(result.affine[:3, 2], [0, 0.4, 1.5], atol=1e-5)
    for name in ("out.nii", "out"):
        io.save(result, tmp_path / name)
        np.testing.assert_allclose(io.inspect(tmp_path / name).affine, result.affine, atol=1e-5)
    assert nibabel.load(tmp_path / "out.nii").header["qform_code"] == 0


def test_repeated_positions_are_a_time_series(scanner, repeated, tmp_path):
    later = scanner.slices(scanner.volume + 9, AcquisitionNumber=2, AcquisitionTime="120007")
    earlier = scanner.slices(AcquisitionNumber=1, AcquisitionTime="120000")
    scanner.write(tmp_path / "in", later + earlier)
    result = repeated(io.load(tmp_path / "in"))
    assert (np.diff(result.pixels, axis=3) == 9).all()
    for name in ("out.nii", "out"):
        io.save(result, tmp_path / name)
        assert (io.load(tmp_path / name).pixels == result.pixels).all()
    assert nibabel.load(tmp_path / "out.nii").header.get_zooms()[3] == 7
    min((tmp_path / "out").iterdir()).unlink()
    with pytest.raises(SparsrError, match=r"missing at .* 1 of the 2"):
        io.load(tmp_path / "out")


def test_a_lone_slice_is_one_file(scanner, repeated, tmp_path):
    scanner.write(tmp_path / "in", scanner.slices())
    result = repeated(io.load(min((tmp_path / "in").iterdir())), X=2, Y=2)
    io.save(result, tmp_path / "out.dcm")
    written = pydicom.dcmread(tmp_path / "out.dcm")
    assert (written.pixel_array == result.pixels[..., 0].T).all()
    assert written.SliceThickness == 3


def test_a_derived_series_says_what_it_is(source, repeated, tmp_path):
    io.save(repeated(io.load(source), Z=3), tmp_path / "out")
    given = pydicom.dcmread(min(source.iterdir()))
    written = [pydicom.dcmread(file) for file in sorted((tmp_path / "out").iterdir())]
    assert len({one.SOPInstanceUID for one in written} - {given.SOPInstanceUID}) == 15
    assert len({one.SeriesInstanceUID for one in written} - {given.SeriesInstanceUID}) == 1
    for one in written:
        assert one.ImageType[:2] == ["DERIVED", "SECONDARY"]
        assert "1 x 1 x 3" in one.DerivationDescription
        assert one.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
        assert one.SliceThickness == one.SpacingBetweenSlices == pytest.approx(4 / 3, abs=1e-5)
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
            assert one[keyword] == given[keyword]
        assert "LargestImagePixelValue" not in one
        assert not any(element.is_private for element in one.iterall())
        decimals = (*one.ImagePositionPatient, *one.ImageOrientationPatient, one.SliceThickness)
        assert max(len(value.original_string) for value in decimals) <= 16


@pytest.mark.parametrize(("gain", "offset"), [(1, -900), (1e-4, 0), (1e3, -5), (0, 0.5)])
def test_values_outside_the_sources_scale_keep_their_units(scanner, gain, offset, tmp_path):
    image = io.load(scanner.write(tmp_path / "in", scanner.slices()))
    pixels = image.pixels * gain + offset
    io.save(replace(image, pixels=pixels), tmp_path / "out")
    np.testing.assert_allclose(io.load(tmp_path / "out").pixels, pixels, atol=gain * 0.02)


def test_a_folder_with_other_files_is_never_replaced(source, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.tex").write_text("years of work")
    shutil.copytree(source, tmp_path / "another scan")
    for name in ("mine", "another scan", "."):
        with pytest.raises(SparsrError, match="did not write"):
            io.save(io.load(source), tmp_path / name, overwrite=True)


def test_nifti_from_dicom_names_no_patient(source, tmp_path):
    io.save(io.load(source), tmp_path / "out.nii")
    assert not any(word in (tmp_path / "out.nii").read_bytes() for word in (b"Doe", b"PATIENT"))
    with pytest.raises(SparsrError, match="only from DICOM"):
        io.save(io.load(tmp_path / "out.nii"), tmp_path / "back.dcm")


@needs("dcm2niix")
def test_dcm2niix_reads_a_derived_series_on_the_same_grid(source, repeated, tmp_path):
    result = repeated(io.load(source), X=2, Z=3)
    io.save(result, tmp_path / "out")
    command = ["dcm2niix", "-z", "n", "-f", "theirs", "-o", tmp_path, tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = nibabel.as_closest_canonical(nibabel.load(tmp_path / "theirs.nii"))
    ours = nibabel.as_closest_canonical(nibabel.Nifti1Image(result.pixels, result.affine))
    np.testing.assert_allclose(theirs.affine, ours.affine, atol=1e-3)
    np.testing.assert_allclose(theirs.get_fdata(), ours.get_fdata(), atol=1e-3)


@needs("dciodvfy")
def test_dciodvfy_finds_no_error_in_a_derived_series(source, repeated, tmp_path):
    io.save(repeated(io.load(source), X=3, Z=3), tmp_path / "out")
    for file in sorted((tmp_path / "out").iterdir())[::7]:
        assert errors_in(file) == set()


@needs("dciodvfy")
@pytest.mark.parametrize(
    "attributes",
    [
        {
            "SOPClassUID": uid.CTImageStorage,
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
        },
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ConversionType": "WSD"},
        {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "EchoTime": "1"},
    ],
)
def test_other_sources_gain_no_error_and_keep_their_names(scanner, repeated, attributes, tmp_path):
    scanner.write(tmp_path / "in", scanner.slices(**attributes))
    result = repeated(io.load(tmp_path / "in"))
    io.save(result, tmp_path / "out")
    given, made = (min((tmp_path / name).iterdir()) for name in ("in", "out"))
    assert errors_in(made) <= errors_in(given)
    assert pydicom.dcmread(made).PatientName == pydicom.dcmread(given).PatientName
    assert (io.load(tmp_path / "out").pixels == result.pixels).all()
