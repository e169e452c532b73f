"""What a derived series takes from its source: attributes, and the images to refer to."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

from pydicom import Dataset, uid
from pydicom.datadict import tag_for_keyword
from pydicom.valuerep import format_number_as_ds

from sparsr._core.types import Array
from sparsr.io.dicom.attributes import Attributes, read_header
from sparsr.io.dicom.frames import Frame, grouped
from sparsr.io.dicom.marks import acquisition_moment
from sparsr.io.dicom.stack import Stack
from sparsr.io.dicom.values import component_of

_CLASSIC = {
    uid.EnhancedMRImageStorage: uid.MRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage: uid.MRImageStorage,
    uid.EnhancedCTImageStorage: uid.CTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage: uid.CTImageStorage,
}
# What describes the old samples, one slice of them, or the old instance.
_STALE = """
    SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries
    LargestPixelValueInSeries SmallestImagePixelValueInPlane LargestImagePixelValueInPlane
    PixelPaddingValue PixelPaddingRangeLimit PixelAspectRatio PlanarConfiguration NumberOfFrames
    IconImageSequence ModalityLUTSequence RealWorldValueMappingSequence ImagerPixelSpacing
    NominalScannedPixelSpacing SliceLocation ImagesInAcquisition InStackPositionNumber
    InstanceCreationDate InstanceCreationTime InstanceCreatorUID SourceImageSequence
    DerivationCodeSequence NumberOfSeriesRelatedInstances RelatedSeriesSequence DVHSequence
""".split()  # noqa: SIM905
# Of an enhanced file's groups 8, 18, 20 and 28, what a classic image has a place for.
_COMMON = """
    SpecificCharacterSet SOPInstanceUID StudyDate SeriesDate AcquisitionDate ContentDate StudyTime
    SeriesTime AcquisitionTime ContentTime AccessionNumber IssuerOfAccessionNumberSequence Modality
    Manufacturer InstitutionName InstitutionAddress ReferringPhysicianName TimezoneOffsetFromUTC
    StationName StudyDescription ProcedureCodeSequence SeriesDescription ReferencedStudySequence
    InstitutionalDepartmentName ManufacturerModelName BodyPartExamined DeviceSerialNumber
    SoftwareVersions ProtocolName PatientPosition StudyInstanceUID SeriesInstanceUID StudyID
    SeriesNumber AcquisitionNumber FrameOfReferenceUID PositionReferenceIndicator Laterality
    PhotometricInterpretation BurnedInAnnotation LossyImageCompression LossyImageCompressionRatio
    LossyImageCompressionMethod ContrastBolusAgent SliceThickness WindowCenter WindowWidth
    RescaleSlope RescaleIntercept RescaleType MRAcquisitionType MagneticFieldStrength RepetitionTime
    EchoTrainLength FlipAngle SequenceName KVP BitsStored PixelRepresentation PixelBandwidth
    NumberOfAverages ReceiveCoilName PercentSampling PercentPhaseFieldOfView ConvolutionKernel
    ReconstructionDiameter FilterType ImageOrientationPatient ImagePositionPatient
""".split()  # noqa: SIM905
# Attributes of enhanced MR that a classic image keeps under another name, as decimal strings.
_RENAMED = {
    "EffectiveEchoTime": "EchoTime",
    "InversionTimes": "InversionTime",
    "NominalCardiacTriggerDelayTime": "TriggerTime",
    "TransmitterFrequency": "ImagingFrequency",
}
_PATIENT_GROUPS = (0x10, 0x12)
_FIRST_OVERLAY_GROUP = 0x5000  # Curves, functional groups, overlays and pixels follow.
_ECHOES = {"SPIN": ["SE"], "GRADIENT": ["GR"], "BOTH": ["SE", "GR"]}
_SEQUENCE_FLAGS = {"InversionRecovery": "IR", "EchoPlanarPulseSequence": "EP"}


@dataclass(frozen=True, repr=False)
class Origin:
    """The source of an image that was read from DICOM. It names the patient, so it has no repr.

    Attributes:
        templates: A classic header for each volume.
        images: For each slice and volume, the SOP class, the SOP instance and, in a file of
            several frames, the frame's number.
        places: Each slice's index along the grid.
        is_uneven: Whether the slices differed in spacing or thickness.
    """

    templates: list[Dataset]
    images: list[list[tuple[str, str, int | None]]]
    places: Array
    is_uneven: bool


def origin_of(stack: Stack) -> Origin:
    templates: dict[Frame, Dataset] = {}
    for frames in grouped(stack.middle, lambda frame: frame.file):
        dataset = read_header(frames[0].file)
        templates |= {frame: _template(dataset, frame) for frame in frames}
    multi_frame = {frame.file for place in stack.slices for frame in place if frame.index}
    images = [
        [(*one.instance, one.index + 1 if one.file in multi_frame else None) for one in place]
        for place in stack.slices
    ]
    ordered = [templates[frame] for frame in stack.middle]
    return Origin(ordered, images, stack.grid.places, stack.uneven_slices is not None)


def _template(source: Dataset, frame: Frame) -> Dataset:
    """Return a classic header for one frame, without private tags or what resampling outdates."""
    enhanced = source.get("SOPClassUID") in _CLASSIC
    stale = set(map(tag_for_keyword, _STALE))
    template, own = Dataset(), Attributes(source, frame.index)
    for tag in source.keys():  # noqa: SIM118 (iterating over a dataset reads the pixels)
        public = not tag.is_private and tag.element and 2 < tag.group < _FIRST_OVERLAY_GROUP
        if public and tag not in stale and (not enhanced or tag.group in _PATIENT_GROUPS):
            # A malformed attribute that the pixels do not depend on must not stop the reading.
            with suppress(Exception):
                template[tag] = deepcopy(source[tag])
    if enhanced:
        template.SOPClassUID = _CLASSIC[source.SOPClassUID]
        _flatten(own, template)
    template.ImageType = _image_type(own, template.get("SOPClassUID"), enhanced)
    template.remove_private_tags()
    return template


def _image_type(own: Attributes, sop_class: str | None, enhanced: bool) -> list[str]:
    """Say here which part of a complex signal it is, as the attributes that did so are dropped."""
    words = [word for word in own.words("FrameType", "ImageType")[2:] if word != "MOSAIC"]
    if enhanced and sop_class == uid.CTImageStorage:
        words = ["AXIAL"]
    component = component_of(own)[:1]
    if component in ("P", "R", "I") and component not in words:
        words.append(component)
    return ["DERIVED", "SECONDARY", *(words or ["OTHER"])]


def _flatten(own: Attributes, template: Dataset) -> None:
    for keyword in _COMMON:
        if (value := own.get(keyword)) is not None:
            setattr(template, keyword, deepcopy(value))
    if laterality := own.text("FrameLaterality"):
        template.ImageLaterality = laterality
        template.pop("Laterality", None)  # the standard allows only one of the two
    day, clock = acquisition_moment(own)
    if clock:
        template.AcquisitionDate, template.AcquisitionTime = day, clock
    if template.SOPClassUID == uid.MRImageStorage:
        _flatten_contrast(own, template)


def _flatten_contrast(own: Attributes, template: Dataset) -> None:
    for enhanced, classic in _RENAMED.items():
        if values := own.numbers(enhanced):
            setattr(template, classic, format_number_as_ds(values[0]))
    if "InversionTime" not in template and (inversion := own.positive("InversionTime")):
        template.InversionTime = format_number_as_ds(inversion)
    flags = {code for keyword, code in _SEQUENCE_FLAGS.items() if own.text(keyword) == "YES"}
    flags |= {"IR"} if "InversionTime" in template else set()
    template.ScanningSequence = (
        _ECHOES.get(own.text("EchoPulseSequence"), []) + sorted(flags) or "RM"
    )
    template.SequenceVariant = "NONE"
    options = ["FS"] if own.text("SpectrallySelectedSuppression") == "FAT" else []
    template.ScanOptions = options + (["CG"] if "TriggerTime" in template else [])
    if "IR" in flags:
        template.setdefault("InversionTime", None)
    if name := own.text("PulseSequenceName"):
        template.SequenceName = name
    if nucleus := own.text("ResonantNucleus"):
        template.ImagedNucleus = nucleus
    if position := own.positive("TemporalPositionIndex"):
        template.TemporalPositionIdentifier = int(position)
