"""Which frames make a volume, and in what order."""

import shutil

import numpy as np
import pytest
from dicom_builders import (
    CT,
    HEIGHTS,
    enhanced,
    frames,
    item,
    read,
    renumbered,
    shuffled,
    slices,
    truth,
    volumes,
    write,
)
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from sparsr import SparsrError, io
from sparsr.io.dicom.copies import Copies

THREE = (0, 1, 2)


def loaded(folder):
    return [io.load(folder, series=one).pixels for one in io.list_series(folder, recursive=True)]


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("DiffusionBValue", (None, 500.0, 1000.0)),
        ("DiffusionGradientOrientation", ([0.0, 0, 1], [0.0, 1, 0], [1.0, 0, 0])),
        ("InversionTime", (100, 400, 2000)),
        ("TriggerTime", (0, 35, 70)),
        ("FlipAngle", (2, 5, 15)),
        ("AcquisitionTime", ("115958", "120003.5", "120009")),
        ("AcquisitionTime", ("235950", "000000", "000010")),
        ("TemporalPositionIdentifier", (1, 2, 3)),
    ],
)
def test_volumes_are_told_apart_whatever_their_instance_numbers(keyword, values, tmp_path):
    write(tmp_path, renumbered(volumes(*({keyword: value} for value in values))))
    assert_array_equal(io.load(tmp_path).pixels, truth(volumes=THREE))


def test_a_clock_that_runs_through_each_volume_orders_them(tmp_path):
    datasets = volumes({}, {}, {})
    for second, dataset in enumerate(datasets):
        dataset.AcquisitionTime = f"1200{second:02}"
    image = io.load(write(tmp_path, renumbered(datasets)))
    assert_array_equal(image.pixels, truth(volumes=THREE))
    assert image.metadata["time_step"] == 8


def test_philips_counters_tell_repeats_of_a_gradient_apart(tmp_path):
    datasets = volumes({}, {}, {}, Manufacturer="Philips", DiffusionBValue=0.0)
    for index, dataset in enumerate(datasets):
        block = dataset.private_block(0x2005, "Philips MR Imaging DD 005", create=True)
        dataset.add_new(0x20050014, "LO", block.private_creator)
        dataset.add_new(0x20051413, "IS", 1 + index // 8)
    assert_array_equal(io.load(write(tmp_path, renumbered(datasets))).pixels, truth(volumes=THREE))


def test_dimension_indices_order_an_enhanced_files_frames(tmp_path):
    entries = [
        (height, t, {"FrameContentSequence": [item(DimensionIndexValues=[1, z + 1, t + 1])]})
        for z, height in enumerate(HEIGHTS)
        for t in THREE
    ]
    write(tmp_path, [enhanced(shuffled(entries))])
    assert_array_equal(io.load(tmp_path).pixels, truth(volumes=THREE))


@pytest.mark.parametrize("slice_by_slice", [False, True])
def test_orderly_instance_numbers_keep_the_order_of_acquisition(slice_by_slice, tmp_path):
    datasets = volumes(*({"DiffusionBValue": b} for b in (0.0, 1000.0, 0.0)))
    for index, dataset in enumerate(datasets if slice_by_slice else []):
        dataset.InstanceNumber = 3 * (index % 8) + index // 8 + 1
    assert_array_equal(io.load(write(tmp_path, datasets)).pixels, truth(volumes=THREE))


def test_an_order_in_doubt_is_refused(tmp_path):
    with pytest.raises(SparsrError, match="order is in doubt"):
        io.load(write(tmp_path, renumbered(volumes({}, {}, {}))))


def test_numbers_that_contradict_the_b_values_settle_no_tie(tmp_path):
    datasets = volumes(*({"DiffusionBValue": b} for b in (0.0, 0.0, 1000.0)))
    for index, dataset in enumerate(datasets):
        volume, z = divmod(index, 8)
        dataset.InstanceNumber = 3 * z + (volume + z) % 3 + 1
    with pytest.raises(SparsrError, match="order is in doubt"):
        io.load(write(tmp_path, datasets))


def test_positions_with_different_b_values_are_not_mixed(tmp_path):
    datasets = volumes({"DiffusionBValue": 0.0}, {"DiffusionBValue": 1000.0})
    datasets[-3].DiffusionBValue = 500.0
    with pytest.raises(SparsrError, match="differ in b-value"):
        io.load(write(tmp_path, datasets))


@pytest.mark.parametrize("marks", [[{}] * 3, [{"AcquisitionNumber": n} for n in (1, 2, 3)]])
def test_only_an_unfinished_last_volume_is_left_out(marks, tmp_path):
    datasets = volumes(*marks)
    image = io.load(write(tmp_path / "aborted", datasets[:-5]))
    assert_array_equal(image.pixels, truth(volumes=(0, 1)))
    assert "3 of 8 slices" in image.notes[0]
    for lost in (*range(16), 19):
        folder = write(tmp_path / str(lost), datasets[:lost] + datasets[lost + 1 :])
        with pytest.raises(SparsrError, match=rf"missing at .*{HEIGHTS[lost % 8]}\.00\)"):
            io.load(folder)


@pytest.mark.parametrize(
    ("each", "shared", "step"),
    [
        ([{"AcquisitionTime": f"1200{s}0"} for s in THREE], {"RepetitionTime": 5}, 10),
        ([{"AcquisitionTime": f"1200{s}0"} for s in (0, 1, 5)], {"TemporalResolution": 1e4}, None),
        ([{"TriggerTime": 40 * t} for t in THREE], {}, 0.04),
        ([{}] * 3, {"TemporalResolution": 2500}, 2.5),
        ([{}] * 3, {"RepetitionTime": 800, "ScanningSequence": "EP"}, 0.8),
        ([{}] * 3, {"RepetitionTime": 800, "ScanningSequence": "SE"}, None),
    ],
)
def test_the_time_step_is_the_time_between_volumes(each, shared, step, tmp_path):
    assert io.inspect(write(tmp_path, volumes(*each, **shared))).metadata.get("time_step") == step


@pytest.mark.parametrize("top", ["", "part1"])
def test_a_series_is_gathered_across_folders(top, tmp_path):
    datasets = slices()
    write(tmp_path / top, datasets[:4])
    write(tmp_path / "part2", datasets[4:])
    assert_array_equal(io.load(tmp_path).pixels, truth())


def test_volumes_with_no_uid_are_gathered_across_folders(tmp_path):
    datasets = volumes({}, {}, {}, SeriesInstanceUID="")
    write(tmp_path / "disc1", datasets[:13])
    write(tmp_path / "disc2", datasets[13:])
    assert_array_equal(io.load(tmp_path).pixels, truth(volumes=THREE))
    shutil.rmtree(tmp_path / "disc1")
    write(tmp_path / "disc1", datasets[:2] + datasets[3:13])
    with pytest.raises(SparsrError, match="missing"):
        io.load(tmp_path)


@pytest.mark.parametrize("series_uid", ["1.2.826.2", ""])
@pytest.mark.parametrize("cut", [1, 4, 8, 11])
@pytest.mark.parametrize("is_timed", [True, False])
def test_folders_that_cut_a_volume_and_count_anew_need_a_clock(series_uid, cut, is_timed, tmp_path):
    heights, datasets = HEIGHTS[:3], []
    for volume in range(4):
        time = f"1200{volume}0" if is_timed else None
        datasets += slices(heights, volume, SeriesInstanceUID=series_uid, AcquisitionTime=time)
    for name, part in (("disc1", datasets[:cut]), ("disc2", datasets[cut:])):
        for number, dataset in enumerate(part, 1):
            dataset.InstanceNumber = number
        write(tmp_path / name, part)
    if is_timed:
        assert_array_equal(io.load(tmp_path).pixels, truth(heights, range(4)))
    else:
        with pytest.raises(SparsrError, match=r"in doubt.*start again in each folder"):
            io.load(tmp_path)


def test_a_folder_for_each_position_may_count_its_own_frames(tmp_path):
    for height in HEIGHTS:
        write(tmp_path / f"z{height}", [slices([height], n, first=n + 1)[0] for n in THREE])
    assert_array_equal(io.load(tmp_path).pixels, truth(volumes=THREE))


def test_a_slice_lost_between_two_folders_is_missed(tmp_path):
    write(tmp_path / "part1", slices()[:4])
    write(tmp_path / "part2", slices()[5:])
    with pytest.raises(SparsrError, match="missing"):
        io.load(tmp_path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: {"SeriesInstanceUID": ""},
        lambda: {"SeriesInstanceUID": "1.2.3"},
        lambda: {"SeriesInstanceUID": uid.generate_uid()},
        lambda: {"SeriesInstanceUID": uid.generate_uid(), "StudyInstanceUID": uid.generate_uid()},
    ],
    ids=["blank", "constant", "scrambled", "study too"],
)
def test_series_survive_an_anonymiser(spoil, tmp_path):
    datasets = slices() + slices(volume=1, SeriesNumber=6)
    for dataset in datasets:
        dataset.update(spoil())
    assert_array_equal(loaded(write(tmp_path, datasets)), [truth(), truth(volumes=[1])])


@pytest.mark.parametrize("series_uid", ["", "1.2.3"])
def test_subjects_that_were_anonymised_alike_stay_apart(series_uid, tmp_path):
    for subject in (0, 1):
        own = slices(volume=subject, SeriesInstanceUID=series_uid, AcquisitionTime=f"1{subject}")
        write(tmp_path / f"sub-{subject}" / "a", own[:4])
        write(tmp_path / f"sub-{subject}" / "b", own[4:])
    assert_array_equal(loaded(tmp_path), [truth(), truth(volumes=[1])])


@pytest.mark.parametrize("changes", [{}, {"SOPInstanceUID": "1.2.9"}, {"InstanceNumber": 99}])
def test_a_copy_of_a_slice_is_dropped_and_named(changes, tmp_path):
    datasets = slices()
    write(tmp_path, datasets)
    datasets[3].update(changes)
    image = io.load(write(tmp_path, datasets[3:4], "again"))
    assert_array_equal(image.pixels, truth())
    assert image.notes == ("again000.dcm is a copy of another file, and is left out",)


@pytest.mark.parametrize("series_uid", ["1.2.826.2", "1.2.826.77"])
def test_a_copy_of_a_series_is_dropped_and_named(series_uid, tmp_path):
    write(tmp_path / "t2", slices())
    write(tmp_path / "t2 again", slices(SeriesInstanceUID=series_uid))
    image = io.load(tmp_path)
    assert_array_equal(image.pixels, truth())
    assert "t2 again/im000.dcm and 7 more" in image.notes[0].replace("\\", "/")


@pytest.mark.parametrize("number", [4, 99])
def test_a_rival_slice_is_no_copy(number, tmp_path):
    write(tmp_path, slices())
    write(tmp_path, slices([12], volume=1, first=number), "other")
    with pytest.raises(SparsrError, match=r"other000\.dcm.* different images"):
        io.load(tmp_path)


def test_blank_slices_of_a_time_series_are_no_copies(tmp_path):
    datasets = volumes({}, {}, {})
    for dataset in datasets[::8]:
        dataset.PixelData = bytes(len(dataset.PixelData))
    image = io.load(write(tmp_path, datasets))
    assert (image.shape, image.notes) == ((8, 6, 8, 3), ())


@pytest.mark.parametrize(
    ("second", "attributes"),
    [
        (range(21, 53, 4), {"AcquisitionNumber": 2}),
        (range(20, 52, 4), {"AcquisitionNumber": 2}),
        (range(8, 24, 4), {"AcquisitionNumber": 2}),
        (range(80, 112, 4), {"AcquisitionNumber": 2}),
        (range(21, 53, 4), {"AcquisitionNumber": 1}),
        (HEIGHTS, {"AcquisitionNumber": 1, "x": 90}),
    ],
    ids=["overlapping", "in step", "within", "apart", "unmarked", "side by side"],
)
def test_two_passes_are_two_series(second, attributes, tmp_path):
    write(tmp_path, slices(AcquisitionNumber=1, **CT) + slices(second, 1, 9, **CT, **attributes))
    one, other = loaded(tmp_path)
    assert_array_equal(one, truth())
    assert_array_equal(other, truth(second, [1]))


def test_rotations_of_one_pass_are_one_series_or_miss_one(tmp_path):
    rotations = [
        slices(range(h, h + 16, 4), first=1 + h // 4, AcquisitionNumber=h, **CT)
        for h in range(0, 64, 16)
    ]
    whole = write(tmp_path / "whole", [one for rotation in rotations for one in rotation])
    assert_array_equal(io.load(whole).pixels, truth(range(0, 64, 4)))
    with pytest.raises(SparsrError, match="missing"):
        io.load(write(tmp_path / "holed", rotations[0] + rotations[1] + rotations[3]))


def test_an_interleaved_half_is_not_a_pass(tmp_path):
    odd, even = (slices(HEIGHTS[n::2], first=1 + 4 * n, AcquisitionNumber=n) for n in (0, 1))
    with pytest.raises(SparsrError, match="missing"):
        io.load(write(tmp_path, odd[:1] + odd[2:] + even))


def two_spacings():
    thin = slices((0, 2.5, 5, 7.5, 10), SliceThickness=2.5, AcquisitionNumber=1, **CT)
    return thin + slices((15, 20, 25, 30), first=6, SliceThickness=5, AcquisitionNumber=2, **CT)


def test_uneven_slices_keep_their_own_positions_and_thicknesses(tmp_path):
    image = io.load(write(tmp_path / "in", two_spacings()))
    heights = (0, 2.5, 5, 7.5, 10, 15, 20, 25, 30)
    io.save(image, tmp_path / "out")
    for found in (image, io.load(tmp_path / "out")):
        assert_allclose(found.pixels, truth(heights), atol=0.01)
        places, thicknesses = found.uneven_slices.T
        assert_allclose(places[[0, -1]], [0, 8])
        assert_allclose(found.affine[2, 3] + found.affine[2, 2] * places, heights, atol=1e-6)
        assert_array_equal(thicknesses, [2.5] * 5 + [5] * 4)
    with pytest.raises(SparsrError, match="uneven"):
        io.save(image, tmp_path / "out.nii")


@pytest.mark.parametrize("heights", [(0, 2, 4, 7, 10), (0, 2, 4, 6, 10, 14, 18)])
def test_the_spacing_may_change_alone(heights, tmp_path):
    image = io.load(write(tmp_path, slices(heights)))
    assert_allclose(image.uneven_slices[:, 0] * image.spacing[2], heights, atol=1e-6)


@pytest.mark.parametrize("lost", range(1, 8))
def test_a_slice_missing_from_uneven_ones_is_refused(lost, tmp_path):
    datasets = two_spacings()
    del datasets[lost]
    with pytest.raises(SparsrError, match="missing"):
        io.load(write(tmp_path, datasets))


@pytest.mark.parametrize(("stated", "is_noted"), [(None, True), (4, True), (8, False)])
def test_the_loss_of_every_second_file_is_noted(stated, is_noted, tmp_path):
    image = io.load(write(tmp_path, slices(SpacingBetweenSlices=stated)[::2]))
    assert image.spacing[2] == pytest.approx(8)
    assert any("1 in 2 of its slices" in note for note in image.notes) == is_noted


def test_a_run_of_lost_slices_is_no_second_spacing(tmp_path):
    with pytest.raises(SparsrError, match="missing"):
        io.load(write(tmp_path, [slices()[index] for index in (0, 2, 4, 6, 7)]))


DETECTOR = item(ImagePositionPatient=[-4, -3, 0], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
UNPLACED = {"ImagePositionPatient": None, "ImageOrientationPatient": None}


@pytest.mark.parametrize(
    "attributes",
    [
        {"SpacingBetweenSlices": 4},
        {"GridFrameOffsetVector": list(HEIGHTS)},
        {"SliceLocationVector": [height + 50 for height in HEIGHTS]},
        {"DetectorInformationSequence": [DETECTOR], "SpacingBetweenSlices": 4, **UNPLACED},
    ],
)
def test_frames_under_one_position_are_slices(attributes, tmp_path):
    image = io.load(write(tmp_path, [frames(**attributes)]))
    assert_array_equal(image.pixels, truth())
    assert_allclose(image.affine[:3], [[-1, 0, 0, 4], [0, -1, 0, 3], [0, 0, 4, 0]])
    assert not image.unstated_spacing


def test_frames_with_no_spacing_are_a_film_or_say_so(tmp_path):
    film = io.load(write(tmp_path / "film", [frames(FrameTime=40)]))
    assert (film.shape, film.metadata["time_step"]) == ((8, 6, 1, 8), 0.04)
    stack = io.load(write(tmp_path / "stack", [frames()]))
    assert (stack.shape, stack.unstated_spacing) == ((8, 6, 8), "Z")


def test_slices_without_positions_are_stacked_by_location_or_refused(repeated, tmp_path):
    datasets = slices(**UNPLACED)
    with pytest.raises(SparsrError, match=r"no position.*SliceLocation"):
        io.load(write(tmp_path / "nowhere", datasets))
    for dataset, height in zip(datasets, HEIGHTS, strict=True):
        dataset.SliceLocation = height
    image = io.load(write(tmp_path / "located", datasets))
    assert_array_equal(image.pixels, truth())
    assert image.spacing == (1, 1, 4)
    assert "stacked by their location" in image.notes[0]
    io.save(repeated(image, Z=2), tmp_path / "out")
    assert [one.SliceLocation for one in read(tmp_path / "out")] == list(range(-1, 31, 2))


def test_slices_that_were_all_given_one_position_are_no_time_series(tmp_path):
    datasets = slices(ImagePositionPatient=[0, 0, 0], SliceLocation=0)
    assert io.load(write(tmp_path / "film", datasets)).shape[2:] == (1, len(HEIGHTS))
    for dataset, height in zip(datasets, HEIGHTS, strict=True):
        dataset.SliceLocation = height
    with pytest.raises(SparsrError, match=r"one position .* different locations"):
        io.load(write(tmp_path / "stack", datasets))


@pytest.mark.parametrize("spacing", [None, [0, 0]])
def test_an_unstated_pixel_spacing_is_known_to_be_so(spacing, repeated, tmp_path):
    image = io.load(write(tmp_path / "in", slices(PixelSpacing=spacing)))
    assert (image.unit, image.unstated_spacing) == (None, "XY")
    io.save(repeated(image, Z=2), tmp_path / "out")
    back = io.load(tmp_path / "out")
    assert (back.shape, back.spacing[2], back.unstated_spacing) == ((8, 6, 16), 2, "XY")


def test_radiographs_of_one_series_stand_alone(tmp_path):
    film = {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR", **UNPLACED}
    write(tmp_path, slices((0, 4), **film))
    assert [one.shape for one in io.list_series(tmp_path)] == [(8, 6, 1)] * 2


def test_messages_name_the_keys_and_what_tells_them_apart(tmp_path):
    write(tmp_path, volumes({"EchoTime": 5}, {"EchoTime": 12.5}))
    for series in (None, 5):
        with pytest.raises(SparsrError, match=r"5-1, 5-2; 5-1 is TE 5 ms; 5-2 is TE 12\.5 ms"):
            io.load(tmp_path, series=series)


def test_no_pixels_are_read_to_list_a_clean_tree(tmp_path, monkeypatch):
    write(tmp_path / "a", volumes({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}))
    shutil.copytree(write(tmp_path / "b", slices(SeriesNumber=6)), tmp_path / ".hidden")
    monkeypatch.delattr(Copies, "digest")
    assert [one.shape for one in io.list_series(tmp_path, recursive=True)] == [
        truth(volumes=(0, 1)).shape,
        np.shape(truth()),
    ]
