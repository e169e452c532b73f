"""Axial DICOM series whose every voxel says which slice and volume it belongs to."""

import numpy as np
import pydicom
from pydicom import Dataset, uid

TEXTURE = np.random.default_rng(1).integers(0, 9, (6, 8))
HEIGHTS = tuple(range(0, 32, 4))
CT = {
    "SOPClassUID": uid.CTImageStorage,
    "Modality": "CT",
    "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
}


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def plane(height, volume=0):
    """(rows, columns)."""
    return (TEXTURE + 10 * height + 2000 * volume).astype("u2")


def truth(heights=HEIGHTS, volumes=(0,)):
    """(columns, rows, slices) and, if there are several, volumes."""
    pixels = np.array([[plane(height, volume) for height in heights] for volume in volumes]).T
    return pixels if len(volumes) > 1 else pixels[..., 0]


def image(pixels, **attributes):
    """One file. An attribute given as None is left out."""
    defaults = {
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.826.1",
        "SeriesInstanceUID": "1.2.826.2",
        "FrameOfReferenceUID": "1.2.826.3",
        "PatientName": "Doe^Jane",
        "PatientID": "PATIENT-7",
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "SeriesNumber": 5,
        "ImagePositionPatient": [-4, -3, 0],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [1, 1],
        "SliceThickness": 4,
    }
    dataset = item(**defaults | attributes)
    photometric = attributes.get("PhotometricInterpretation", "MONOCHROME2")
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize, generate_instance_uid=False)
    return dataset


def slices(heights=HEIGHTS, volume=0, first=1, x=-4, **attributes):
    """A file for each height, numbered from `first`."""
    return [
        image(
            plane(height, volume),
            **{"ImagePositionPatient": [x, -3, height], "InstanceNumber": number} | attributes,
        )
        for number, height in enumerate(heights, first)
    ]


def volumes(*each, **shared):
    """The files of a volume for each set of attributes, numbered straight through."""
    return [
        dataset
        for volume, own in enumerate(each)
        for dataset in slices(volume=volume, first=1 + volume * len(HEIGHTS), **shared | own)
    ]


def frames(heights=HEIGHTS, **attributes):
    """One file with a frame for each height, and only the first one's position."""
    return image(np.array([plane(height) for height in heights]), **attributes)


def enhanced(entries, shared=None, **attributes):
    """One file with a frame for each (height, volume, functional groups)."""
    own = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[-4, -3, height])], **groups)
        for height, _, groups in entries
    ]
    common = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], SliceThickness=4, SpacingBetweenSlices=4)],
        **shared or {},
    )
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness")
    return image(
        np.array([plane(height, volume) for height, volume, _ in entries]),
        PerFrameFunctionalGroupsSequence=own,
        SharedFunctionalGroupsSequence=[common],
        **{"SOPClassUID": uid.EnhancedMRImageStorage} | dict.fromkeys(moved) | attributes,
    )


def shuffled(entries):
    return [entries[index] for index in np.random.default_rng(2).permutation(len(entries))]


def renumbered(datasets):
    """Give the files instance numbers in no order, as Philips does."""
    for number, dataset in enumerate(shuffled(datasets), 1):
        dataset.InstanceNumber = number
    return datasets


def write(folder, datasets, prefix="im"):
    """The names sort in another order than the files are given in."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(shuffled(datasets)):
        dataset.file_meta.setdefault("TransferSyntaxUID", uid.ExplicitVRLittleEndian)
        pydicom.dcmwrite(folder / f"{prefix}{number:03}.dcm", dataset, enforce_file_format=True)
    return folder


def read(folder):
    return [pydicom.dcmread(file) for file in sorted(folder.iterdir())]
