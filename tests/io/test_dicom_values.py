"""What a DICOM series' values mean, on reading and in a derived series."""

import gzip
import struct
import warnings
from dataclasses import replace
from importlib.resources import files

import imagecodecs
import numpy as np
import pydicom
import pytest
from dicom_builders import (
    CT,
    HEIGHTS,
    enhanced,
    frames,
    image,
    item,
    plane,
    read,
    renumbered,
    slices,
    truth,
    volumes,
    write,
)
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate

from sparsr import SparsrError, io

SEGMENTATION = {"SOPClassUID": uid.SegmentationStorage, "Modality": "SEG"}
DIRECTIONS = np.array([[0, 0, 0], [0.6, 0.8, 0], [0, -0.6, 0.8]])
B_VALUES = (0, 1000, 500)
TABLE = np.column_stack([DIRECTIONS * [-1, -1, 1], B_VALUES])


def round_trip(result, folder):
    io.save(result, folder / "out")
    return io.load(folder / "out")


@pytest.mark.parametrize(
    ("keyword", "value", "written"),
    [
        ("PixelSpacing", [1.5, 1.5], b"1,5"),
        ("RescaleSlope", 1.5, b"1,5"),
        ("RescaleSlope", 1.5, b"NaN"),
    ],
)
def test_a_malformed_number_that_the_pixels_depend_on_is_named(keyword, value, written, tmp_path):
    for file in write(tmp_path, slices(SOPInstanceUID="1.2", **{keyword: value})).iterdir():
        head, start, rest = file.read_bytes().partition(b"PATIENT-7")
        file.write_bytes(head + start + rest.replace(b"1.5", written))
    with pytest.raises(SparsrError, match=f"its {keyword} is not"):
        io.load(tmp_path)


def test_a_look_up_table_gives_the_values(tmp_path):
    table = item(LUTDescriptor=[400, 0, 16], ModalityLUTType="US")
    table.add_new("LUTData", "US", [number**2 // 4 for number in range(400)])
    image = io.load(write(tmp_path, slices(ModalityLUTSequence=[table])))
    assert_array_equal(image.pixels, truth().astype(int) ** 2 // 4)


def test_equal_bytes_in_other_character_sets_are_other_names(tmp_path):
    for name, character_set in (("\xe9", "ISO_IR 100"), ("\u0449", "ISO_IR 144")):
        write(tmp_path, slices(SpecificCharacterSet=character_set, SeriesDescription=name))
        assert io.list_series(tmp_path)[0].description == name


def test_a_dose_is_in_gray_and_is_written_as_a_dose(repeated, tmp_path):
    dose = frames(
        SOPClassUID=uid.RTDoseStorage,
        Modality="RTDOSE",
        DoseGridScaling=0.01,
        GridFrameOffsetVector=list(HEIGHTS),
    )
    result = repeated(io.load(write(tmp_path / "in", [dose])), Z=2)
    io.save(result, tmp_path / "out.dcm")
    written = pydicom.dcmread(tmp_path / "out.dcm")
    gray = written.pixel_array.T * float(written.DoseGridScaling)
    assert_allclose(gray, truth().repeat(2, axis=2) / 100, atol=1e-6)
    heights = np.add(written.GridFrameOffsetVector, written.ImagePositionPatient[2])
    assert_allclose(heights, range(-1, 31, 2))


@pytest.mark.parametrize("packed", [True, False])
def test_a_one_bit_run_length_mask_is_read_as_labels(packed, tmp_path):
    mask = (plane(0) > 4).astype("u1")
    dataset = image(mask, **SEGMENTATION)
    runs = imagecodecs.packbits_encode(
        np.packbits(mask, bitorder="little") if packed else mask.ravel()
    )
    dataset.PixelData = encapsulate([struct.pack("<2I56x", 1, 64) + runs])
    dataset.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0})
    dataset.file_meta.TransferSyntaxUID = uid.RLELossless
    found = io.load(write(tmp_path, [dataset]))
    assert (found.meaning, found.dtype) == ("labels", np.uint8)
    assert_array_equal(found.pixels[..., 0], mask.T)
    assert io.load(tmp_path, labels=False).meaning == "intensity"


def test_each_segment_is_a_series_with_its_empty_slices_filled_in(tmp_path):
    entries = [
        (height, 0, {"SegmentIdentificationSequence": [item(ReferencedSegmentNumber=segment)]})
        for segment, heights in ((1, (0, 4, 16)), (2, (4, 8)))
        for height in heights
    ]
    write(tmp_path, [enhanced(entries, **SEGMENTATION)])
    assert [one.traits[:9] for one in io.list_series(tmp_path)] == ["segment 1", "segment 2"]
    expected = truth(HEIGHTS[:5]) * [1, 1, 0, 0, 1]
    assert_array_equal(io.load(tmp_path, series="5-1").pixels, expected)


def test_labels_are_written_as_they_are(tmp_path):
    mask = io.load(write(tmp_path / "in", slices(RescaleSlope=3, RescaleIntercept=0)), labels=True)
    io.save(replace(mask, pixels=mask.pixels % 7), tmp_path / "out")
    assert_array_equal(read(tmp_path / "out")[0].pixel_array, plane(0) * 3 % 7)


def siemens_phase():
    return slices(ImageType=["ORIGINAL", "PRIMARY", "P"], RescaleSlope=2, RescaleIntercept=-4096)


def enhanced_phase():
    shared = {
        "MRImageFrameTypeSequence": [item(ComplexImageComponent="PHASE")],
        "PixelValueTransformationSequence": [item(RescaleSlope=2, RescaleIntercept=-4096)],
    }
    return [enhanced([(height, 0, {}) for height in HEIGHTS], shared)]


@pytest.mark.parametrize("build", [siemens_phase, enhanced_phase])
def test_phase_keeps_its_range(build, tmp_path):
    phase = io.load(write(tmp_path / "in", build()))
    for found in (phase, round_trip(phase, tmp_path)):
        assert (found.meaning, found.phase_range) == ("phase", (-4096, 4096))
        assert_array_equal(found.pixels, truth() * 2.0 - 4096)


def test_phase_that_only_a_private_tag_marks_stays_phase(tmp_path):
    datasets = slices(Manufacturer="GE MEDICAL SYSTEMS", ImageType=["ORIGINAL", "PRIMARY", "OTHER"])
    for dataset in datasets:
        dataset.private_block(0x43, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", 1)
        dataset.set_pixel_data(
            np.linspace(-3141, 3141, 48).astype("i2").reshape(6, 8), "MONOCHROME2", 16
        )
    phase = io.load(write(tmp_path / "in", datasets))
    for found in (phase, round_trip(phase, tmp_path)):
        assert found.meaning == "phase"
        assert found.phase_range == pytest.approx((-3141.6, 3141.6), abs=1)


def padded(representation="SS", intercepts=(-1024,) * 8):
    datasets = slices(RescaleSlope=1, **CT)
    for dataset, intercept in zip(datasets, intercepts, strict=True):
        pixels = dataset.pixel_array.astype("i2")
        pixels[0] = -2000
        dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
        dataset.RescaleIntercept = intercept
        dataset.add_new(
            "PixelPaddingValue", representation, -2000 if representation == "SS" else 63536
        )
    return datasets


@pytest.mark.parametrize(
    "datasets", [padded(), padded("US"), padded(intercepts=range(-1024, -1016))]
)
@pytest.mark.parametrize("gain", [1, 300])
def test_padding_is_known_and_written_again(datasets, gain, tmp_path):
    scan = io.load(write(tmp_path / "in", datasets))
    assert scan.padding == (-3024, -3024)
    outside = scan.pixels == -3024
    assert outside[:, 0].all() and not outside[:, 1:].any()
    pixels = np.where(outside, scan.pixels, (scan.pixels + 1024) * gain)
    pixels[3, 3, 3] = -3023.9
    io.save(replace(scan, pixels=pixels), tmp_path / "out")
    found = [one.pixel_array == one.PixelPaddingValue for one in read(tmp_path / "out")]
    assert_array_equal(np.transpose(found), outside)


def test_monochrome1_looks_the_same_in_any_format(tmp_path):
    film = {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"}
    dataset = image(plane(0) * 100, PhotometricInterpretation="MONOCHROME1", **film)
    dataset.BitsStored, dataset.HighBit = 12, 11
    scan = io.load(write(tmp_path / "in", [dataset]))
    assert_array_equal(scan.pixels[..., 0].T, 4095 - plane(0) * 100)
    io.save(scan, tmp_path / "out.dcm")
    written = pydicom.dcmread(tmp_path / "out.dcm")
    assert written.PhotometricInterpretation == "MONOCHROME1"
    assert_array_equal(written.pixel_array, plane(0) * 100)


def test_monochrome1_never_inverts_hounsfield_units(tmp_path):
    scan = io.load(write(tmp_path, slices(PhotometricInterpretation="MONOCHROME1", **CT)))
    assert_array_equal(scan.pixels, truth())
    assert "negative" in scan.notes[0]


def standard_diffusion():
    each = [
        {"DiffusionBValue": float(b), "DiffusionGradientOrientation": direction.tolist()}
        for b, direction in zip(B_VALUES, DIRECTIONS, strict=True)
    ]
    return volumes(*each)


def enhanced_diffusion():
    def group(volume):
        direction = item(DiffusionGradientOrientation=DIRECTIONS[volume].tolist())
        b_value = float(B_VALUES[volume])
        return [item(DiffusionBValue=b_value, DiffusionGradientDirectionSequence=[direction])]

    return [
        enhanced([(h, t, {"MRDiffusionSequence": group(t)}) for h in HEIGHTS for t in range(3)])
    ]


def siemens_diffusion():
    datasets = volumes(*({"AcquisitionNumber": n} for n in (1, 2, 3)), Manufacturer="SIEMENS")
    for index, dataset in enumerate(datasets):
        block = dataset.private_block(0x19, "SIEMENS MR HEADER", create=True)
        block.add_new(0x0C, "IS", B_VALUES[index // 8])
        block.add_new(0x0E, "FD", DIRECTIONS[index // 8].tolist())
        dataset.PatientPosition = "HFS"
    return datasets


@pytest.mark.parametrize("build", [standard_diffusion, enhanced_diffusion, siemens_diffusion])
def test_gradients_are_read_in_world_axes_and_written_again(build, repeated, tmp_path):
    scan = io.load(write(tmp_path / "in", build()))
    assert_array_equal(scan.pixels, truth(volumes=range(3)))
    for found in (scan, round_trip(repeated(scan, Z=2), tmp_path)):
        assert_allclose(found.gradients, TABLE, atol=1e-5)


def test_private_gradients_follow_their_volumes_when_dcm2niix_orders_them_otherwise(tmp_path):
    datasets = siemens_diffusion()
    for index, dataset in enumerate(datasets):
        dataset.TemporalPositionIdentifier = 3 - index // 8
    scan = io.load(write(tmp_path, datasets))
    assert_array_equal(scan.pixels, truth(volumes=(2, 1, 0)))
    assert_allclose(scan.gradients, TABLE[::-1], atol=1e-5)


def test_a_trace_image_that_dcm2niix_sets_aside_keeps_its_b_value(tmp_path):
    each = [{"DiffusionBValue": float(b)} for b in (*B_VALUES, 1000)]
    datasets = volumes(*each, Manufacturer="Philips Medical Systems", PatientPosition="HFS")
    directions = np.vstack([DIRECTIONS, np.zeros(3)]).repeat(len(HEIGHTS), axis=0)
    for dataset, direction in zip(datasets, directions.tolist(), strict=True):
        b_factor = dataset.private_block(0x2001, "Philips Imaging DD 001", create=True)
        b_factor.add_new(0x03, "FL", dataset.DiffusionBValue)
        block = dataset.private_block(0x2005, "Philips MR Imaging DD 001", create=True)
        for offset, component in enumerate(direction, 0xB0):
            block.add_new(offset, "FL", component)
    scan = io.load(write(tmp_path, datasets))
    assert_allclose(scan.gradients, [*TABLE, [0, 0, 0, 1000]], atol=1e-5)


def test_b_values_without_directions_are_kept_with_a_note(tmp_path):
    each = ({"DiffusionBValue": b} for b in (0.0, 500.0))
    scan = io.load(write(tmp_path / "dwi", renumbered(volumes(*each))))
    assert_array_equal(scan.gradients, [[0, 0, 0, 0], [0, 0, 0, 500]])
    assert "no gradient direction" in scan.notes[0]
    assert io.load(write(tmp_path / "t1", slices(DiffusionBValue=0.0))).gradients is None


@pytest.fixture
def mosaics():
    """The headers of a real Siemens diffusion scan that come with nibabel, around noise."""
    datasets = []
    for b_value in (0, 1000):
        with gzip.open(files("nibabel") / f"nicom/tests/data/siemens_dwi_{b_value}.dcm.gz") as file:
            datasets.append(pydicom.dcmread(file))
        noise = np.random.default_rng(b_value).integers(0, 4000, (896, 896), "u2")
        datasets[-1].PixelData = noise.tobytes()
    return datasets


def test_mosaics_unpack_as_nibabel_unpacks_them(mosaics, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        from nibabel.nicom.dicomwrappers import wrapper_from_data
    theirs = [wrapper_from_data(dataset) for dataset in mosaics]
    scan = io.load(write(tmp_path / "in", mosaics))
    to_ras = np.diag([-1, -1, 1, 1])
    direction = to_ras[:3, :3] @ theirs[1].csa_header["tags"]["DiffusionGradientDirection"]["items"]
    for found in (scan, round_trip(scan, tmp_path)):
        assert_array_equal(
            found.pixels, np.stack([one.get_data().swapaxes(0, 1) for one in theirs], 3)
        )
        assert_allclose(found.affine, to_ras @ theirs[0].affine[:, [1, 0, 2, 3]], atol=0.01)
        assert_allclose(found.gradients, [[0, 0, 0, 0], [*direction, 1000]], atol=1e-4)


def test_a_mosaic_without_its_private_header_is_refused(tmp_path):
    write(tmp_path, slices([0], ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"]))
    with pytest.raises(SparsrError, match=r"mosaic.*dcm2niix"):
        io.load(tmp_path)


def test_each_derived_slice_refers_to_the_source_slice_around_it(repeated, tmp_path):
    datasets = slices()
    io.save(repeated(io.load(write(tmp_path / "in", datasets)), Z=3), tmp_path / "out")
    for z, written in enumerate(read(tmp_path / "out")):
        [reference] = written.SourceImageSequence
        assert reference.ReferencedSOPInstanceUID == datasets[z // 3].SOPInstanceUID
        assert written.RelatedSeriesSequence[0].SeriesInstanceUID == datasets[0].SeriesInstanceUID


def test_a_series_from_enhanced_input_keeps_its_contrast(repeated, tmp_path):
    shared = {
        "MRModifierSequence": [item(InversionRecovery="YES", InversionTimes=[2500.0])],
        "MREchoSequence": [item(EffectiveEchoTime=90.0)],
        "MRTimingAndRelatedParametersSequence": [item(RepetitionTime=9000, FlipAngle=150)],
    }
    entries = [(height, 0, {}) for height in HEIGHTS[::-1]]
    source = enhanced(entries, shared, EchoPulseSequence="SPIN", MRAcquisitionType="2D")
    scan = io.load(write(tmp_path / "in", [source]))
    assert (scan.modality, scan.encoding) == ("MR", "2D")
    io.save(repeated(scan, Z=2), tmp_path / "out")
    first = read(tmp_path / "out")[0]
    times = first.InversionTime, first.EchoTime, first.RepetitionTime, first.FlipAngle
    assert (times, first.ScanningSequence) == ((2500, 90, 9000, 150), ["SE", "IR"])
    assert first.SourceImageSequence[0].ReferencedFrameNumber == 8


@pytest.mark.parametrize("part", ["KNEE", None])
def test_a_series_from_enhanced_input_keeps_its_side(part, repeated, tmp_path):
    shared = {"FrameAnatomySequence": [item(FrameLaterality="L")]}
    source = enhanced([(height, 0, {}) for height in HEIGHTS], shared, BodyPartExamined=part)
    io.save(repeated(io.load(write(tmp_path / "in", [source])), Z=2), tmp_path / "out")
    first = read(tmp_path / "out")[0]
    assert first.ImageLaterality == "L" and "Laterality" not in first
