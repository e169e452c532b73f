"""Running one job at a time, away from the thread that draws the window."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal

import sparsr

type Work = Callable[[Callable[[str, int, int], None]], Any]
"""Takes the API's `progress` callback."""


class Worker(QObject):
    """Its signals arrive on the window's thread. A job that was cancelled sends none."""

    progressed = Signal(str, int, int)
    failed = Signal(str)
    busy_changed = Signal(bool)
    _posted = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "sparsr")
        self._stop: Event | None = None
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        return self._stop is not None

    def start(self, work: Work, then: Callable[[Any], None]) -> None:
        """Cancel the job in hand, do `work`, and call `then` with its result on this thread."""
        if self._stop:
            self._stop.set()
        self._stop = Event()
        self._thread.submit(self._run, self._stop, work, then)
        self.busy_changed.emit(True)

    def cancel(self) -> None:
        if self._stop:
            self._stop.set()
            self._become_idle()

    def _run(self, stop: Event, work: Work, then: Callable[[Any], None]) -> None:
        def progress(label: str, done: int, total: int) -> None:
            self._posted.emit(stop, partial(self.progressed.emit, label, done, total))

        try:
            with sparsr.cancelled_by(stop):
                ending = partial(then, work(progress))
        except sparsr.Cancelled:
            return
        except Exception as error:
            ending = partial(self.failed.emit, sparsr.describe_error(error))
        self._posted.emit(stop, partial(self._finish, ending))

    def _deliver(self, stop: Event, call: Callable[[], None]) -> None:
        if not stop.is_set():
            call()

    def _finish(self, ending: Callable[[], None]) -> None:
        self._become_idle()
        ending()

    def _become_idle(self) -> None:
        self._stop = None
        self.busy_changed.emit(False)
