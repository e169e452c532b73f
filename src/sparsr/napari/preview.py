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
    shown: Box | None = None


class Preview(QObject):
    """Keeps layers in the viewer that show the part in view of what `job` would give.

    Planning has a worker of its own. With a guide it takes long, and drafts must go on meanwhile.
    """

    drafted = Signal()
    finished = Signal(object)  # with the record
    refused = Signal(str)

    def __init__(self, parent: QObject, viewer: Any, job: Callable[[], Upscaling]) -> None:
        super().__init__(parent)
        self.workers = self._planner, self._restorer = Worker(self), Worker(self)
        self._viewer, self._job = viewer, job
        self._is_on = self._has_failed = False
        self._passes: list[_Pass] = []
        self._timer = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._timer.timeout.connect(self._update)
        for worker in self.workers:
            worker.failed.connect(self._give_up)
        dims, camera = viewer.dims.events, viewer.scene.camera.events
        for event in (dims.point, dims.order, dims.ndisplay, camera.center, camera.zoom):
            event.connect(self._update_soon)
        viewer.canvas.events.size.connect(self._update_soon)

    def switch(self, is_on: bool) -> None:
        self._is_on = is_on
        self.start_over()

    def start_over(self) -> None:
        """Nothing stays on the screen that the present choices would not give."""
        self._drop_the_work()
        self._has_failed = False
        self._clear()
        self._update_soon()

    def _give_up(self) -> None:
        """A draft must not pass for the result of choices that give none."""
        self.start_over()
        self._has_failed = True

    def _drop_the_work(self) -> None:
        self._passes = []
        for worker in self.workers:
            worker.cancel()

    def _update_soon(self) -> None:
        if self._is_on:
            self._timer.start()

    def _update(self) -> None:
        """Start what is to be done next. Each job comes back here when it has finished."""
        if not self._is_on or self._has_failed:
            return
        try:
            self._follow_the_frame()
            self._follow_the_view()
        except SparsrError as error:
            self.refused.emit(str(error))

    def _follow_the_frame(self) -> None:
        source = self._passes[0].job.source if self._passes else None
        if source is None or source.frame != frame_in_view(self._viewer, source):
            self._drop_the_work()
            job = self._job()
            job = replace(job, source=job.source.at(frame_in_view(self._viewer, job.source)))
            self._passes = [_Pass(own) for own in (job.draft(), job) if own]

    def _follow_the_view(self) -> None:
        draft, final = self._passes[0], self._passes[-1]
        if draft.plan is None:
            self._plan(draft)
            return
        source, header = draft.job.source, draft.plan.header
        box, is_idle = box_in_view(self._viewer, source, header), not self._restorer.is_busy
        if box is None or (draft.shown is None and not is_idle):  # a draft is left to finish
            return
        if draft.shown is None or box not in draft.shown:
            draft.shown = final.shown = None
            self._restore(draft, draft.plan, box.widened(source, header, _MARGIN))
        elif final.plan is None:
            self._plan(final)
        elif final.shown is None and is_idle:
            self._restore(final, final.plan, draft.shown)

    def _plan(self, own: _Pass) -> None:
        def keep(plan: Plan) -> None:
            own.plan = plan
            self._update()

        if not self._planner.is_busy:
            self._planner.start(own.job.plan, keep)

    def _restore(self, own: _Pass, plan: Plan, box: Box) -> None:
        source = own.job.source

        def show(part: Image) -> None:
            own.shown = box
            with keeping_the_slice(self._viewer):
                self._show(source, part)
            if own is self._passes[-1]:
                self.finished.emit(part.metadata["record"])
            else:
                self.drafted.emit()
            self._update()

        self._restorer.start(lambda progress: plan.run(box.region(source), progress=progress), show)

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
