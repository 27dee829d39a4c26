"""Opens a date again as a result recorded it, and notices if its files have changed since."""

from __future__ import annotations

from dataclasses import replace

from changecap.errors import ImageryChangedError
from changecap.imagery.first_rules import first_parts
from changecap.imagery.source import (
    Source,
    SourceOptions,
    SourceRecord,
    open_unstretched,
    reading,
)
from changecap.imagery.stretch import Stretch


def reopen_source(
    record: SourceRecord, path: str, fallback_crs: str | None = None, replacement: bool = False
) -> Source:
    """`path` is where the imagery is now. A `replacement` is a file that the user named instead."""
    bands, stretch = record["bands_given"], Stretch.given(record["stretch"])
    if "stamp" not in record and not replacement:
        with reading(path):
            return Source(path, tuple(first_parts(path, bands, fallback_crs)), stretch)
    options = SourceOptions(
        path, bands, None, record.get("crs_given"), fallback_crs, record.get("nodata_given")
    )
    # What has been added to a folder since does not concern this result.
    source = open_unstretched(options, None if replacement else record["used"])
    source = replace(source, stretch=stretch).in_unit(record.get("unit_m"))
    if "stamp" not in record:
        return source
    then, now = record["stamp"], source.record()["stamp"]
    if (then["content"], then["place"]) != (now["content"], now["place"]):
        if replacement:
            return replace(source, stale=f"{path} is not the very imagery that the run read.")
        raise ImageryChangedError(
            f"The imagery {path} has changed since the run, so it no longer shows what the "
            "result is about. Put the original back, or caption the imagery again."
        )
    if then["times"] != now["times"] and not source.stamp.whole:
        stale = (
            f"{path} has been copied or saved again since the run. A sample of it is the same, "
            "but a small edit would not show in that."
        )
        return replace(source, stale=stale)
    return source
