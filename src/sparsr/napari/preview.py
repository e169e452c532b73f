"""Restoring only what is on the screen, again whenever the view or the choices change.

A thick slice depends on many of its neighbours, so one slice can cost as much as the whole scan.
A draft is therefore shown first, and the result as chosen then takes its place.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from sparsr import Image, Plan, SparsrError
from sparsr.napari.jobs import Upscaling
from sparsr.napari.results import add_layers, keeping_the_slice
from sparsr.napari.sources import Source
from sparsr.napari.view import Box, box_in_view, frame_in_view
from sparsr.napari.worker import Worker

PREVIEW = "sparsr_preview"

_SETTLING_MS = 60  # a drag or a scroll asks once, when it pauses
_MARGIN = 6  # input samples around the view, so that a small move needs no work


@dataclass(eq=False)
class _Pass:
    """The draft, or the result as chosen. It is planned once, and then run on many regions."""

    job: Upscaling
    plan: Plan | None = None

    def planned(self, progress: Any) -> Plan:
        self.plan = self.plan or self.job.plan(progress)
        return self.plan


class Preview(QObject):
    """Keeps layers in the viewer that show the part in view of what `job` would give."""

    drafted = Signal()
    refused = Signal(str)
    finished = Signal(object)  # with the record

    def __init__(self, parent: QObject, viewer: Any, job: Callable[[], Upscaling]) -> None:
        super().__init__(parent)
        self.worker = Worker(self)
        self._viewer, self._job = viewer, job
        self._is_on = self._has_failed = False
        self._passes: list[_Pass] = []
        self._drafted: Box | None = None
        self.worker.failed.connect(self._give_up)
        self._timer = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._timer.timeout.connect(self._update)
        dims, camera = viewer.dims.events, viewer.scene.camera.events
        for event in (dims.point, dims.order, dims.ndisplay, camera.center, camera.zoom):
            event.connect(self._update_soon)
        viewer.canvas.events.size.connect(self._update_soon)

    def switch(self, is_on: bool) -> None:
        self._is_on = is_on
        self.start_over()

    def start_over(self) -> None:
        """Nothing stays on the screen that the present choices would not give."""
        self.worker.cancel()
        self._passes, self._drafted, self._has_failed = [], None, False
        self._clear()
        self._update_soon()

    def _give_up(self) -> None:
        """A draft must not pass for the result of choices that give none."""
        self._has_failed = True
        self._clear()

    def _update_soon(self) -> None:
        if self._is_on:
            self._timer.start()

    def _update(self) -> None:
        """A draft in hand is left to finish, and comes back here."""
        if not self._is_on or self._has_failed or (self.worker.is_busy and self._drafted is None):
            return
        try:
            self._catch_up()
        except SparsrError as error:
            self.refused.emit(str(error))

    def _catch_up(self) -> None:
        source = self._passes[0].job.source if self._passes else None
        if source is None or source.frame != frame_in_view(self._viewer, source):
            self._plan()
        elif plan := self._passes[0].plan:
            box = box_in_view(self._viewer, source, plan.header)
            if box and not (self._drafted and box in self._drafted):
                self._drafted = None
                self._restore(0, box.widened(source, plan.header, _MARGIN))

    def _plan(self) -> None:
        job = self._job()
        job = replace(job, source=job.source.at(frame_in_view(self._viewer, job.source)))
        self._passes, self._drafted = [_Pass(own) for own in (job.draft(), job) if own], None
        self.worker.start(self._passes[0].planned, lambda plan: self._update())

    def _restore(self, number: int, box: Box) -> None:
        own, source = self._passes[number], self._passes[number].job.source

        def work(progress: Any) -> Image:
            return own.planned(progress).run(box.region(source), progress=progress)

        def show(part: Image) -> None:
            self._drafted = box
            with keeping_the_slice(self._viewer):
                self._show(source, part)
            if own is self._passes[-1]:
                self.finished.emit(part.metadata["record"])
            else:
                self.drafted.emit()
                self._restore(number + 1, box)
            self._update()

        self.worker.start(work, show)

    def _show(self, source: Source, part: Image) -> None:
        """Layers are kept from one region to the next, with whatever the user has set on them."""
        wanted, layers = source.layers_for(part, "preview"), self._layers()
        for own in wanted:
            own.attributes["metadata"][PREVIEW] = True
        if len(layers) != len(wanted):
            self._clear()
            add_layers(self._viewer, source, wanted)
            return
        for layer, (data, attributes, _) in zip(layers, wanted, strict=True):
            layer.metadata, layer.data = attributes["metadata"], data
            layer.affine = attributes["affine"]

    def _clear(self) -> None:
        with keeping_the_slice(self._viewer):
            for layer in self._layers():
                self._viewer.layers.remove(layer)

    def _layers(self) -> list[Layer]:
        return [layer for layer in self._viewer.layers if PREVIEW in layer.metadata]
