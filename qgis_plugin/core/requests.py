"""From QGIS layers and shapes to the arguments and files that the engine takes."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsRasterLayer

from .common import UserError, tr
from .engine.client import Engine
from .engine.protocol import ErrorCode, Event, IsCancelled, Listener, Verb
from .files import short_hash
from .inputs.areas import Area
from .inputs.images import Image
from .inputs.layer_copy import LayerCopy, write_outline
from .vector_sources import VectorSource

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?=\d{4}(?!\d)|\D|$)")


def year_in(layer_name: str) -> str:
    """As in ortho_2018 or 20180612; "" where the name has none, or several."""
    years = {year for year in _YEAR.findall(layer_name) if int(year) <= date.today().year}
    return years.pop() if len(years) == 1 else ""


def date_label(layer_name: str) -> str:
    return year_in(layer_name) or layer_name


def has_store(output: Path) -> bool:
    """Whether an unfinished run waits at this output."""
    return Path(f"{output}.changecap-store").exists()


def _keyword(role: str, setting: str) -> str:
    """The option that gives one image's CRS, bands or no-data."""
    return setting if role == "image" and setting != "crs" else f"{role}_{setting}"


class Request:
    """Reads the layers on the main thread, so that `send` can run on any."""

    def __init__(
        self,
        layers: Sequence[QgsRasterLayer | None],
        area: Area | None,
        options: Mapping[str, Any],
        exclude: Area | None = None,
        register: VectorSource | None = None,
    ) -> None:
        """`layers` are the dates, earliest first. An option outranks what a layer says."""
        valid = [layer for layer in layers if layer is not None and layer.isValid()]
        if len(valid) < len(layers):
            raise UserError(tr("Choose a raster layer for each date."))
        self.options = {name: value for name, value in options.items() if value not in (None, "")}
        self.images = [Image(layer, valid, area, options.get("resolution")) for layer in valid]
        self._area, self._exclude, self._register = area, exclude, register
        self._refuse_missing_crs()

    def _refuse_missing_crs(self) -> None:
        placed = [image for image in self.images if image.crs.isValid()]
        for image, role in zip(self.images, self._roles(Verb.SERIES)):
            given = "crs" in self.options or _keyword(role, "crs") in self.options
            if placed and image not in placed and not given:
                message = tr(
                    "{0} has no CRS, so it cannot be laid over {1}. Right-click it in the Layers "
                    "panel, and choose Layer CRS > Set Layer CRS."
                )
                raise UserError(message.format(image.name, placed[0].name))

    def _roles(self, verb: Verb) -> list[str]:
        if len(self.images) == 1:
            return ["image" if verb in (Verb.DESCRIBE, Verb.RECONCILE) else "after"]
        return ["before", *["between"] * (len(self.images) - 2), "after"]

    @property
    def copied(self) -> list[Image]:
        """The images that are known to need a copy through QGIS."""
        return [image for image in self.images if not image.path]

    def _image_arguments(self, verb: Verb, paths: Sequence[str]) -> dict[str, Any]:
        dates = []
        for image, role, path in zip(self.images, self._roles(verb), paths):
            settings = image.settings()
            if "bands" in self.options and (image.path or not image.reader.as_drawn):
                settings.pop("bands", None)
            for name in ("crs", "bands", "nodata"):
                if _keyword(role, name) in self.options:
                    settings[name] = self.options[_keyword(role, name)]
            dates.append((role, path, settings))
        if verb == Verb.SERIES:
            return {"images": [{"path": path, **settings} for _, path, settings in dates]}
        arguments: dict[str, Any] = {}
        for role, path, settings in dates:
            if role != "between":
                arguments[role] = path
                arguments.update({_keyword(role, name): one for name, one in settings.items()})
        return arguments

    def _shape_arguments(self, scratch: Path, beside: Path) -> dict[str, str]:
        arguments, crs = {}, self.images[-1].crs
        try:
            beside.parent.mkdir(parents=True, exist_ok=True)
            if self._register:
                self._register.prepare()
                arguments["footprints"] = self._register.path
            if self._area:
                arguments["aoi"] = str(area := scratch / "area.geojson")
                area.write_text(self._area.as_geojson(crs), "utf-8")
            if self._exclude:  # kept, because explaining and training read it again
                shapes = self._exclude.as_geojson(crs)
                mask = beside.with_name(f"{beside.stem}.mask-{short_hash(shapes)}.geojson")
                arguments["exclude"] = str(mask)
                if not mask.exists():
                    mask.write_text(shapes, "utf-8")
        except OSError as error:
            message = tr("{0} cannot be written to. Choose another folder.")
            raise UserError(message.format(beside.parent)) from error
        return arguments

    def send(
        self,
        engine: Engine,
        verb: Verb,
        on_event: Listener,
        cancelled: IsCancelled,
        arguments: Mapping[str, Any],
        beside: Path | None = None,
        before_copying: Callable[[], None] = lambda: None,
    ) -> Event:
        """Copies of layers are kept `beside` that file, for its reviews and reports.

        The `done` event's `missing` lists a warning for each copy that has holes.
        """
        with tempfile.TemporaryDirectory() as scratch:
            beside = beside or Path(scratch, "copy.gpkg")
            shapes = self._shape_arguments(Path(scratch), beside)
            copies: dict[Image, Path] = {}
            missing = []
            while True:
                for image in (one for one in self.copied if one not in copies):
                    copies[image] = image.copy_beside(beside)
                    if verb == Verb.PLAN:
                        copies[image] = write_outline(image.reader, copies[image])
                        arguments = {**arguments, "estimate": False}  # it has no pixels to time
                        continue
                    before_copying()
                    copy = LayerCopy(image.reader, copies[image], on_event, cancelled)
                    was_stopped = has_store(beside) or (copy.has_holes and not beside.exists())
                    if holes := copy.update(resuming=was_stopped):
                        missing.append(holes)
                paths = [image.path or str(copies[image]) for image in self.images]
                given = {**self.options, **self._image_arguments(verb, paths), **shapes}
                try:
                    done = engine.call(verb, {**given, **arguments}, on_event, cancelled)
                    return {**done, "missing": missing}
                except UserError as error:
                    if not self._switch_to_copy(error):
                        raise

    def _switch_to_copy(self, error: UserError) -> bool:
        """Whether the error is about a file that QGIS can read in the engine's place."""
        for image in self.images:
            if error.code == ErrorCode.UNREADABLE and image.path == error.facts["path"]:
                image.path = ""
                return True
        return False
