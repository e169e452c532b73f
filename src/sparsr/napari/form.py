"""The widget's choices, and the jobs that they describe."""

import re
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, PushButton, Select
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QFormLayout, QWidget

from sparsr import SparsrError, api
from sparsr.napari.jobs import Fusing, Upscaling
from sparsr.napari.layers import origin_of
from sparsr.napari.preview import PREVIEW
from sparsr.napari.sources import Source
from sparsr.napari.turning import turn_for

_KINDS = [
    ("automatic", None),
    ("scan", "scan"),
    ("microscopy", "microscopy"),
    ("pictures", "photo"),
]
_PER_AXIS = "One number, or one for each spatial axis in the layer's order, such as 4, 1, 1."


class Form:
    """Three groups of fields: `shared`, and one for each of `upscaling` and `fusing`."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layer = ComboBox(label="Layer", choices=lambda _: self._layers(Image, Labels))
        self.kind = ComboBox(label="Treat as", choices=_KINDS, tooltip="This layer has no header.")
        self.turn = PushButton(
            text="Turn the view to this layer",
            tooltip="napari cannot slice an oblique layer exactly. This turns all layers together.",
        )
        self.scale = _text("Scale", "automatic", _PER_AXIS)
        self.spacing = _text("Spacing", "automatic", f"In the layer's unit. {_PER_AXIS}")
        self.quality = ComboBox(
            label="Quality", choices=["fast", "balanced", "best"], value="balanced"
        )
        self.denoise = _text("Denoise", "automatic", "The share of the noise to remove: 0 to 1.")
        self.guide = self._other("Guide", "A sharp scan of the same anatomy.", Image)
        self.thickness = _text("Thickness", "the file's", "Of a slice, in the layer's unit.")
        self.noise = _text("Noise", "automatic", "Its standard deviation, in the layer's values.")
        self.error_map = CheckBox(text="Add an error map", tooltip="Each voxel's expected error.")
        self.preview = CheckBox(text="Preview what is in view")
        self.upscale = PushButton(text="Upscale")
        self.stacks = Select(label="With", choices=lambda _: self._others(Image))
        self.stacks.max_height = 90
        self.mask = self._other("Mask", "The part that moves rigidly, such as a head.", Labels)
        self.motion = ComboBox(label="Motion", choices=list(api.MOTIONS))
        self.extent = ComboBox(
            label="Extent", choices=["first", "all"], tooltip="Whose field of view the result has."
        )
        self.fuse = PushButton(text="Fuse")

        self._arrange()
        self.layer.changed.connect(self.refresh)
        self.refresh()

    def _arrange(self) -> None:
        shared = [self.layer, self.kind, self.turn]
        shared += [self.spacing, self.quality, self.denoise, self.guide]
        own = [self.scale, self.thickness, self.noise]
        self.settings = [*shared, *own]
        self.shared = _rows(shared)
        self.upscaling = _rows([*own, self.error_map, self.preview, self.upscale])
        self.fusing = _rows([self.stacks, self.mask, self.motion, self.extent, self.fuse])

    @property
    def inputs(self) -> list[Layer]:
        """The layers that upscaling reads."""
        return [field.value for field in (self.layer, self.guide) if field.value is not None]

    def refresh(self) -> None:
        """Offer the layers that there are now, and only the fields that concern the chosen one."""
        for field in (self.layer, self.guide, self.stacks, self.mask):
            field.reset_choices()
        layer = self.layer.value
        rows = self.shared.layout()
        rows.setRowVisible(self.kind.native, layer is not None and origin_of(layer) is None)
        rows.setRowVisible(self.turn.native, layer is not None and turn_for(layer) is not None)

    def upscaling_job(self) -> Upscaling:
        source = self._source()
        options = self._shared_options(source) | {
            "scale": _per_axis(self.scale, source),
            "thickness": self.thickness.value.strip() or None,
            "noise": self.noise.value.strip() or "auto",
        }
        return Upscaling(source, options, self.error_map.value)

    def fusing_job(self) -> tuple[Source, Fusing]:
        source, others = self._source(), self.stacks.value
        if not others:
            raise SparsrError("choose the other stacks to fuse this layer with")
        options = self._shared_options(source) | {
            "motion": self.motion.value,
            "extent": self.extent.value,
        }
        options["mask"] = self._beside(source, self.mask.value)
        stacks = [source.image, *(self._beside(source, layer) for layer in others)]
        return source, Fusing(stacks, [layer.name for layer in (source.layer, *others)], options)

    def _source(self) -> Source:
        if self.layer.value is None:
            raise SparsrError("open an image first")
        return Source.of(self.layer.value, self.kind.value, self._viewer.layers)

    def _beside(self, source: Source, layer: Layer | None) -> Any:
        """Another layer's image, or None for the choice of none."""
        if layer is None:
            return None
        return Source.of(layer, source.image.kind, self._viewer.layers).image

    def _shared_options(self, source: Source) -> dict[str, Any]:
        text = self.denoise.value.strip()
        try:
            denoise = float(text) if text else None
        except ValueError:
            raise SparsrError(f"denoise must be a number from 0 to 1, not {text!r}") from None
        return {
            "spacing": _per_axis(self.spacing, source),
            "quality": self.quality.value,
            "denoise": denoise,
            "guide": self._beside(source, self.guide.value),
        }

    def _layers(self, *types: type) -> list[tuple[str, Layer]]:
        layers: list[Layer] = [layer for layer in self._viewer.layers if isinstance(layer, types)]
        return [(layer.name, layer) for layer in layers if PREVIEW not in layer.metadata]

    def _others(self, *types: type) -> list[tuple[str, Layer]]:
        return [(name, layer) for name, layer in self._layers(*types) if layer != self.layer.value]

    def _other(self, label: str, tooltip: str, *types: type) -> ComboBox:
        return ComboBox(
            label=label, tooltip=tooltip, choices=lambda _: [("none", None), *self._others(*types)]
        )


def _rows(fields: list[Any]) -> QWidget:
    group = QWidget()
    layout = QFormLayout(group)
    for field in fields:
        has_own_text = isinstance(field, CheckBox | PushButton)
        layout.addRow(*([] if has_own_text else [field.label]), field.native)
    return group


def _text(label: str, placeholder: str, tooltip: str) -> LineEdit:
    field = LineEdit(label=label, tooltip=tooltip)
    field.native.setPlaceholderText(placeholder)
    return field


def _per_axis(field: LineEdit, source: Source) -> str | None:
    """The text with its numbers in the API's order of axes. The API checks them, and any unit."""
    text = field.value.strip()
    numbers = re.sub(r"[^\W\dx]+$", "", text)
    values = list(filter(None, re.split("[,x\N{MULTIPLICATION SIGN} ]", numbers.lower())))
    return ",".join(source.in_image_order(values)) + text[len(numbers) :] or None
