"""Blocking work on QGIS's task manager, with its events and its ending on the main thread."""

from __future__ import annotations

import threading
import traceback
from typing import Callable

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from .common import Stopped, UserError, log, tr
from .engine.protocol import Event, IsCancelled, Listener, percent_done

Work = Callable[[Listener, IsCancelled], object]


def delayed(parent: QObject, action: Callable[[], None]) -> QTimer:
    """A timer that acts once, however often it is started in the meantime."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


class _Task(QgsTask):
    happened = pyqtSignal(object)

    def __init__(self, description: str, work: Work) -> None:
        flags = QgsTask.Flag.CanCancel
        for name in ("Silent",) if description else ("Silent", "Hidden", "CancelWithoutPrompt"):
            flags |= getattr(QgsTask.Flag, name, QgsTask.Flag.CanCancel)  # QGIS 3.22 lacks some
        super().__init__(description or "ChangeCap", flags)
        self._work = work
        self.outcome: object = Stopped()
        self.started, self.ended = threading.Event(), threading.Event()

    def _report(self, event: Event) -> None:
        if (percent := percent_done(event)) is not None:
            self.setProgress(percent)
        self.happened.emit(event)

    def run(self) -> bool:
        self.started.set()
        try:
            self.outcome = self._work(self._report, self.isCanceled)
        except (UserError, Stopped) as error:
            self.outcome = error.with_traceback(None)
        except Exception as error:
            log(traceback.format_exc())
            self.outcome = UserError(
                tr("ChangeCap failed: {0}. The log has the details.").format(error)
            )
        self.ended.set()
        return not isinstance(self.outcome, Exception)


class TaskRunner(QObject):
    """Holds one task at a time. A new one cancels the last, whose outcome is then ignored."""

    happened = pyqtSignal(object)
    succeeded = pyqtSignal(object)
    failed = pyqtSignal(object)
    stopped = pyqtSignal()
    ended = pyqtSignal()  # before any of the three above

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._current: _Task | None = None
        self._alive: list[_Task] = []

    @property
    def busy(self) -> bool:
        return self._current is not None

    def start(self, work: Work, description: str = "") -> None:
        """Without a description, the task stays out of the user's sight."""
        self.abandon()
        task = self._current = _Task(description, work)
        self._alive.append(task)
        task.happened.connect(self._relay)
        task.taskCompleted.connect(self._finish)
        task.taskTerminated.connect(self._finish)
        QgsApplication.taskManager().addTask(task)

    def cancel(self) -> None:
        if self._current is not None:
            self._current.cancel()

    def abandon(self) -> None:
        task, self._current = self._current, None
        if task is not None:
            task.cancel()

    def shut_down(self) -> None:
        tasks = list(self._alive)
        self.abandon()
        for task in tasks:
            if task.started.is_set():
                task.ended.wait(10)

    def _relay(self, event: Event) -> None:
        if self.sender() is self._current:
            self.happened.emit(event)

    def _finish(self) -> None:
        task = self.sender()
        self._alive = [other for other in self._alive if other is not task]
        if task is not self._current or task is None:
            return
        self._current = None
        self.ended.emit()
        if isinstance(task.outcome, UserError):
            self.failed.emit(task.outcome)
        elif isinstance(task.outcome, Stopped):
            self.stopped.emit()
        else:
            self.succeeded.emit(task.outcome)
