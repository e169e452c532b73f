"""Headers and descriptions in the forms that scanners write."""

from pathlib import Path

import numpy as np
import pytest
from dicom_builders import HEIGHTS, enhanced, item, write

from sparsr import Image, io
from sparsr.batch import Source
from sparsr.exams.scans import scan_of


def contrast(description="", sequence=None, tr=None, te=None, ti=None, flip=None, **fields):
    times = {"RepetitionTime": tr, "EchoTime": te, "InversionTime": ti}
    fields |= {key: value / 1000 for key, value in times.items() if value is not None}
    fields |= {"SeriesDescription": description, "ScanningSequence": sequence, "FlipAngle": flip}
    header = Image(np.zeros((8, 8, 8)), "XYZ", metadata={"sidecar": fields})
    return scan_of(Source(Path("x.nii"), Path("x.nii")), header).contrast


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("T1w", ("", "SE", 656, 14, 0)),
        ("T1w", ("", "GR", 300, 2.46, None, 80)),
        ("T1w", ("", "GR\\IR", 2250, 4.1, 925, 9)),
        ("T1w", ("Ax T1 FLAIR", "SE\\IR", 2000, 24, 860)),
        ("PDw", ("pd+t2_tse_tra", "SE", 3850, 17)),
        ("T2w", ("pd+t2_tse_tra", "SE", 3850, 102)),
        ("T2w", ("Ax SSFSE", "EP\\SE", 1200, 90)),
        ("T2w", ("", None, 4_000_000, 90_000)),
        ("FLAIR", ("t2_tirm_tra", ["SE", "IR"], 9000, 81, 2500)),
        ("FLAIR", ("t2_tse_dark-fluid", "SE", 9000, 81)),
        ("STIR", ("", "IR", 4000, 60, 160)),
        ("T2starw", ("", "GR", 800, 26, None, 20)),
        ("ADC", ("ep2d_diff_3scan_trace_ADC", "EP", 5000, 80)),
        ("dwi", ("ep2d_diff_3scan_trace_TRACEW", "EP", 5000, 80)),
        ("T1w", ("sT1W_3D_TFE",)),
        ("T1w", ("3DT1",)),
        ("T2w", ("AXT2",)),
        ("scan", ("test1 T10-T12 update",)),
    ],
)
def test_the_name_of_a_contrast(name, header):
    assert contrast(*header).name == name


@pytest.mark.parametrize(
    ("is_after", "descriptions"),
    [
        (True, ["Ax T1+C", "T1 C+", "t1_tra_KM", "T1post", "SagT1Gado", "t1ce", "T1 w/ contrast"]),
        (False, ["T1 pre", "T1 w/o contrast", "t1 nativ", "T1 sans gado", "non-contrast T1"]),
        (None, ["T1 post-op", "Ax T2 POST FOSSA", "t1_space", "T2 C-spine", "preop"]),
    ],
)
def test_what_a_description_says_of_an_agent(is_after, descriptions):
    assert [contrast(own).after_agent for own in descriptions] == [is_after] * len(descriptions)


def test_the_agent_s_own_field():
    agents = ("Gadovist", "NONE", "")
    assert [contrast(ContrastBolusAgent=own).after_agent for own in agents] == [True, None, None]
    assert contrast("T1 pre", ContrastBolusAgent="Gadovist").after_agent is False


@pytest.mark.parametrize(("given", "is_after"), [("YES", True), ("NO", None)])
def test_an_enhanced_file_states_its_timing_and_its_agent_by_frame(given, is_after):
    shared = {
        "MREchoSequence": [item(EffectiveEchoTime=12)],
        "MRTimingAndRelatedParametersSequence": [item(RepetitionTime=500)],
        "ContrastBolusUsageSequence": [item(ContrastBolusAgentAdministered=given)],
    }
    own = {"EchoPulseSequence": "SPIN", "ContrastBolusAgentSequence": [item(CodeValue="1")]}
    folder = write(Path("in"), [enhanced([(h, 0, {}) for h in HEIGHTS], shared, **own)])
    found = scan_of(Source(folder, folder, "5"), io.inspect(folder)).contrast
    assert (found.name, found.echo, found.after_agent) == ("T1w", 0.012, is_after)


@pytest.mark.parametrize(
    ("is_one", "first", "second"),
    [
        (True, ("", "SE", 4570, 33), ("", "SE", 3850, 17)),
        (True, ("", "SE", 3000, 90), ("", "SE", 7000, 110)),
        (False, ("", "SE", 3000, 12), ("", "SE", 3000, 45)),
        (False, ("", "SE", 550, 9), ("", "GR", 550, 9, None, 80)),
        (False, ("", "GR", 150, 2.3), ("", "GR", 150, 4.6)),
        (False, ("", "IR", 9000, 90, 2500), ("", "IR", 9000, 90, 1200)),
        (False, ("t1_dixon_W", "SE", 550, 9), ("t1_dixon_F", "SE", 550, 9)),
        (False, ("t1_dixon_in", "SE", 550, 9), ("t1_dixon_opp", "SE", 550, 9)),
    ],
)
def test_which_parameters_are_one_contrast(is_one, first, second):
    assert contrast(*first).may_equal(contrast(*second)) == is_one


def test_fat_suppression_parts_scans_only_where_both_state_it():
    plain, suppressed, silent = (contrast(ScanOptions=own) for own in ("SAT1", "SAT1\\FS", None))
    assert not plain.may_equal(suppressed) and silent.may_equal(suppressed)
