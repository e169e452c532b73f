"""The dock widget, which joins the form to the work and its results."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Labels
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QFileDialog, QPushButton, QTabWidget, QVBoxLayout, QWidget

from sparsr import SparsrError, api
from sparsr.napari.files import save
from sparsr.napari.form import Form
from sparsr.napari.preview import PREVIEW, Preview
from sparsr.napari.results import add_result
from sparsr.napari.sources import Source
from sparsr.napari.status import Status
from sparsr.napari.turning import turn_to
from sparsr.napari.worker import Work, Worker

_LIST_EVENTS = ("inserted", "removed", "reordered", "name")
# The events of a layer after which it would give another result.
_EDITS = ("data", "affine", "scale", "translate", "rotate", "shear", "units", "axis_labels")


class Widget(QWidget):
    """Upscales and fuses the layers of a viewer."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.form, self.status = Form(napari_viewer), Status()
        self.worker = Worker(self)
        self.preview = Preview(self, napari_viewer, self.form.upscaling_job)
        self.workers = (self.worker, *self.preview.workers)
        self.save_button = QPushButton("Save the selected layer…")
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.addTab(self.form.upscaling, "Upscale")
        self.tabs.addTab(self.form.fusing, "Fuse")
        layout = QVBoxLayout(self)
        layout.addWidget(self.form.shared)
        layout.addWidget(self.tabs)
        layout.addWidget(self.status, stretch=1)
        layout.addWidget(self.save_button)

    def _connect(self) -> None:
        form, status, layers = self.form, self.status, self.viewer.layers
        form.upscale.changed.connect(self._upscale)
        form.fuse.changed.connect(self._fuse)
        form.turn.changed.connect(self._turn)
        form.preview.changed.connect(self.preview.switch)
        for field in form.settings:
            field.changed.connect(self.preview.start_over)
        for worker in self.workers:
            worker.progressed.connect(status.show_progress)
            worker.failed.connect(status.show_error)
            worker.busy_changed.connect(self._show_busy)
        self.preview.drafted.connect(lambda: status.say("A draft: fast quality, and no guide…"))
        self.preview.refused.connect(status.show_error)
        self.preview.finished.connect(status.show_record)
        status.cancel.clicked.connect(self._cancel)
        self.save_button.clicked.connect(self._save)
        layers.events.connect(self._on_layers_event)

    def _on_layers_event(self, event: Any) -> None:
        if event.type not in _LIST_EVENTS + _EDITS:
            return
        inputs = self.form.inputs
        self.form.refresh()
        if self.form.inputs != inputs or (event.type in _EDITS and event.source in inputs):
            self.preview.start_over()

    def _show_busy(self) -> None:
        """While a result is being made, only Cancel can end that."""
        self.status.show_busy(any(worker.is_busy for worker in self.workers))
        for button in (self.form.upscale, self.form.fuse, self.form.preview):
            button.enabled = not self.worker.is_busy
        self.save_button.setEnabled(not self.worker.is_busy)

    def _upscale(self) -> None:
        try:
            job = self.form.upscaling_job()
        except SparsrError as error:
            self.status.show_error(str(error))
        else:
            self._start("Upscaling…", job.run, self._adding(job.source, "upscaled"))

    def _fuse(self) -> None:
        try:
            source, job = self.form.fusing_job()
        except SparsrError as error:
            self.status.show_error(str(error))
        else:
            self._start("Fusing…", job.run, self._adding(source, "fused"))

    def _adding(self, source: Source, suffix: str) -> Callable[[api.Result], None]:
        def add(result: api.Result) -> None:
            add_result(self.viewer, source, result, suffix)
            self.status.show_record(result.record)

        return add

    def _save(self) -> None:
        layer = self.viewer.layers.selection.active
        if not isinstance(layer, Image | Labels) or PREVIEW in layer.metadata:
            self.status.show_error("select one layer to save: an image or labels, and no preview")
            return
        source = Source.of(layer, among=self.viewer.layers)
        name = layer.name + (".nii.gz" if source.image.kind == "scan" else ".tif")
        if path := QFileDialog.getSaveFileName(self, "Save: the suffix names the format", name)[0]:
            self._start(
                "Saving…",
                lambda progress: save(source, path),
                lambda lost: self.status.say("; ".join([f"Saved {path}", *lost])),
            )

    def _start(self, message: str, work: Work, then: Callable[[Any], None]) -> None:
        self.form.preview.value = False
        self.status.say(message)
        self.worker.start(work, then)

    def _turn(self) -> None:
        turn_to(self.viewer, self.form.layer.value)

    def _cancel(self) -> None:
        self.form.preview.value = False
        self.worker.cancel()
        self.status.say("Cancelled.")

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a widget by taking it from its parent, and its work must stop then."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._cancel()
        super().changeEvent(event)
