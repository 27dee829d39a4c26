"""A run from its request to its result. The panel and Processing both go through it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import layers
from .common import Stopped, UserError
from .engine.client import Engine
from .engine.protocol import Event, IsCancelled, Listener, Verb
from .files import same_file
from .options import in_control_words
from .requests import Request
from .result_format import database, replacing
from .review.geometry import Geometry


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except database.FileError as error:
        raise UserError(in_control_words(str(error)), error.code) from error


def count_reviews(result: Path) -> int:
    """0 too for a file that is no result."""
    with _file_errors():
        return database.count_reviews(result)


def work_in(result: Path) -> str:
    """What replacing it would lose, as in "3 review(s), your layer visits"."""
    with _file_errors():
        return replacing.work_in(result, Geometry())


class RunController:
    """`execute` blocks, and may run on any thread. All else belongs on the main one."""

    def __init__(self, verb: Verb, request: Request, output: Path) -> None:
        self.verb, self.request, self.output = verb, request, output
        self.permissions: dict[str, Any] = {}
        self._released = False
        self._partial = layers.is_partial(output)
        self._adds_dates = output.is_file() and 1 < self._shared_dates(output) < len(request.images)

    def _given(self, name: str) -> Any:
        return self.permissions.get(name) or self.request.options.get(name)

    def allow_replacing(self, discard_reviews: bool = False) -> None:
        self.permissions["overwrite"] = True
        if discard_reviews:
            self.permissions["discard_reviews"] = True

    def carry_reviews_from(self, result: Path) -> None:
        self.permissions["reviews_from"] = str(result)

    def say_flights(self, are_same: bool) -> None:
        """Whether the reviews that are carried over were made on these flights, in other files."""
        self.permissions["flights"] = "same" if are_same else "other"

    def earlier_reviews(self, candidates: Iterable[Path]) -> Path | None:
        """The latest other result of this imagery that holds reviews, unless one is named."""
        if self._given("reviews_from") or self.output.exists():
            return None
        latest = sorted(filter(Path.exists, candidates), key=lambda path: -path.stat().st_mtime)
        return next((one for one in latest if self._shared_dates(one) and count_reviews(one)), None)

    def _shared_dates(self, result: Path) -> int:
        """How many dates a result has, if this run starts with the same ones; else 0."""
        try:
            run = layers.read_run(result)
        except UserError:
            return 0
        sources, images = run["sources"], self.request.images
        if len(sources) == 1 and run["task"] != self.verb:
            return 0
        is_start = len(sources) <= len(images) and all(
            image.was_read_from(source["path"])
            or image.was_read_from(str(result.parent / source["relative_path"]))
            for image, source in zip(images, sources)
        )
        return len(sources) if is_start else 0

    def _may_continue(self) -> bool:
        """Only the engine knows for sure, but a run that needs a new copy is another run."""
        copies = (image.copy_beside(self.output) for image in self.request.copied)
        return (self._partial or self._adds_dates) and all(copy.exists() for copy in copies)

    def check_output(self) -> None:
        """Raises what the engine would, before anything is downloaded for it."""
        kept = self._given("reviews_from") and same_file(self._given("reviews_from"), self.output)
        is_settled = bool(kept or self._given("discard_reviews"))
        if not self._may_continue():
            with _file_errors():
                replacing.check_replacing(
                    self.output, Geometry(), self._given("overwrite"), is_settled
                )

    def prepare(self) -> None:
        """Takes the old result out of the project, since an open file cannot be replaced."""
        self.check_output()
        if self.output.exists():
            self._released = self._released or bool(layers.loaded_layers(self.output))
            layers.release(self.output)

    def restore(self) -> None:
        """Puts the old result back, after a run that did not replace it."""
        if self._released and self.output.exists():
            layers.load_result(self.output)
        self._released = False

    def execute(self, on_event: Listener, cancelled: IsCancelled) -> Event:
        """Returns the `done` event. A cancel raises `Stopped`, unless a part was saved."""
        is_resuming = self._partial and self._may_continue()
        if self.request.copied and is_resuming and not self._given("reviews_from"):
            self.allow_replacing()  # a mended copy is new imagery to the engine
            self.carry_reviews_from(self.output)
            self.permissions["flights"] = "same"
        arguments = {"output": str(self.output), **self.permissions}
        with Engine() as engine:
            done = self.request.send(
                engine, self.verb, on_event, cancelled, arguments, self.output, self.check_output
            )
        if not done.get("output"):
            raise Stopped
        return done
