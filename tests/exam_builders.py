"""Exams of a seeded head, as scanners and converters leave them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
from anatomies import AXIAL, T1, T2, grid, head, points, pose, scan
from commands import sparsr
from dicom_builders import image, write
from nibabel.affines import apply_affine

PD = (700, 820, 640)
STILL, NOD, TURN = ((0, 0, 0), (0, 0, 0)), ((4, 0, -2), (1, -3, 2)), ((-2, 3, 5), (-3, 1, 2))
# As DICOM states them, in milliseconds.
MPRAGE = {
    "ScanningSequence": ["GR", "IR"],
    "RepetitionTime": 2300,
    "EchoTime": 3,
    "InversionTime": 900,
}
SE_T1 = {"ScanningSequence": "SE", "RepetitionTime": 550, "EchoTime": 12}
SE_T2 = {"ScanningSequence": "SE", "RepetitionTime": 4500, "EchoTime": 100}
EPI = {"ScanningSequence": "EP", "RepetitionTime": 5000, "EchoTime": 80}


@cache
def stack(plane=AXIAL, contrast=T2, motion=STILL, thickness=4, person=0):
    return scan(*grid(plane, thickness), pose(*motion), contrast=contrast, person=person)


def sharp():
    return stack(contrast=T1, thickness=1)


def ball(volume, motion=STILL, radius=9):
    """A mask on a volume's grid, of a ball that moves with the head."""
    centre = apply_affine(pose(*motion), (8, -6, 4))
    return replace(volume, pixels=(np.linalg.norm(points(volume) - centre, axis=-1) < radius))


def enhanced(volume, motion=STILL):
    return replace(volume, pixels=volume.pixels + 700 * ball(volume, motion).pixels)


def error(result, contrast):
    """The RMS of a volume less the head at rest."""
    return np.sqrt(np.mean((result.pixels - head(points(result), contrast=contrast)) ** 2))


def series(folder, number, volume, description="", patient=1, study=1, **attributes):
    affine = np.diag([-1, -1, 1, 1]) @ volume.affine
    shared = {
        "ImageOrientationPatient": affine[:3, :2].T.ravel().tolist(),
        "SliceThickness": volume.spacing[2],
        "SpecificCharacterSet": "ISO_IR 192",
        "SeriesNumber": number,
        "SeriesDescription": description,
        "PatientID": f"PATIENT-{patient}",
        "StudyInstanceUID": f"1.2.826.{patient}.{study}",
        "SeriesInstanceUID": f"1.2.826.{patient}.{study}.{number}",
    }
    files = [
        image(
            volume.pixels[..., k].T.round().astype("u2"),
            ImagePositionPatient=(affine[:3] @ [0, 0, k, 1]).tolist(),
            InstanceNumber=k + 1,
            **shared | attributes,
        )
        for k in range(volume.shape[2])
    ]
    prefix = f"{patient}_{study}_{number}_{attributes.get('EchoNumbers', 1)}_"
    return write(Path(folder), files, prefix)


def nifti(path, volume, timing=None, **fields):
    """With a sidecar if there is anything to put in it."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = volume.pixels.astype("u1" if volume.dtype == bool else "f4")
    nibabel.save(nibabel.Nifti1Image(pixels, volume.affine), path)
    fields |= {key: v / 1000 if key.endswith("Time") else v for key, v in (timing or {}).items()}
    if fields:
        path.with_name(path.name.partition(".")[0] + ".json").write_text(json.dumps(fields))
    return path


def exam(*arguments):
    """A guide takes longer than all the rest, so a test that wants one adds `--guide`."""
    return sparsr("exam", "--quality", "fast", "--threads", "1", "--no-guide", *arguments)


def plan(*inputs):
    """What each result would be made of, by the series' keys or else the files' names."""
    run = exam(*inputs, "-o", "out", "--dry-run", "--json")
    assert run.status == 0, run.errors
    return made_of(run)


def made_of(run):
    return {
        result["output"].removeprefix("out/").removesuffix(".nii.gz"): sorted(
            own["series"] or Path(own["input"]).name.partition(".")[0] for own in result["inputs"]
        )
        for result in run.results
        if result["status"] != "failed"
    }


def passed_over(run):
    return {Path(name).name: why for name, why in json.loads(run.out)["passed_over"].items()}
