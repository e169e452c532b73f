"""The attributes that a derived slice inherits from its source."""

from contextlib import suppress
from copy import deepcopy

from pydicom import Dataset, uid
from pydicom.datadict import tag_for_keyword
from pydicom.valuerep import format_number_as_ds

from sparsr.io.dicom.frames import Attributes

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
    DerivationCodeSequence NumberOfSeriesRelatedInstances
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
    EchoTrainLength FlipAngle SequenceName KVP
""".split()  # noqa: SIM905
_PATIENT_GROUPS = (0x10, 0x12)
_FIRST_OVERLAY_GROUP = 0x5000  # Curves, functional groups, overlays and pixels follow.
_ECHOES = {"SPIN": ["SE"], "GRADIENT": ["GR"], "BOTH": ["SE", "GR"]}


def template_of(source: Dataset, index: int) -> Dataset:
    """Return a classic header for one frame, without private tags or what resampling outdates."""
    enhanced = source.get("SOPClassUID") in _CLASSIC
    stale = set(map(tag_for_keyword, _STALE))
    template = Dataset()
    for tag in source.keys():  # noqa: SIM118 (iterating over a dataset reads the pixels)
        public = not tag.is_private and tag.element and 2 < tag.group < _FIRST_OVERLAY_GROUP
        if public and tag not in stale and (not enhanced or tag.group in _PATIENT_GROUPS):
            # A malformed attribute that the pixels do not depend on must not stop the reading.
            with suppress(Exception):
                template[tag] = deepcopy(source[tag])
    if enhanced:
        template.SOPClassUID = _CLASSIC[source.SOPClassUID]
        _flatten(Attributes(source, index), template)
    template.remove_private_tags()
    return template


def _flatten(own: Attributes, template: Dataset) -> None:
    for keyword in _COMMON:
        if (value := own.get(keyword)) is not None:
            setattr(template, keyword, deepcopy(value))
    template.ImageType = list(own.words("FrameType", "ImageType"))
    if template.SOPClassUID != uid.MRImageStorage:
        template.ImageType = [*template.ImageType[:2], "AXIAL"]
        return
    template.ScanningSequence = _ECHOES.get(own.get("EchoPulseSequence"), ["RM"])
    template.SequenceVariant = "NONE"
    if (echo_time := own.number("EffectiveEchoTime")) is not None:
        template.EchoTime = format_number_as_ds(echo_time)
