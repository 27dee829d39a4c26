"""The engine's rules for a result: its fields, what verdicts mean, and how it is written.

The panel and the reports thus agree, and a result can be reviewed where no engine is installed.
"""

from typing import TYPE_CHECKING, Any

from .engine_modules import load

if TYPE_CHECKING:
    from changecap.resultfile import (
        audit,
        colours,
        cover_words,
        database,
        editing,
        replacing,
        reviews,
        schema,
        squaring,
        summaries,
        units,
    )
else:
    database, editing = load("resultfile.database"), load("resultfile.editing")
    reviews, schema = load("resultfile.reviews"), load("resultfile.schema")
    colours, summaries = load("resultfile.colours"), load("resultfile.summaries")
    audit, units = load("resultfile.audit"), load("resultfile.units")
    cover_words, replacing = load("resultfile.cover_words"), load("resultfile.replacing")
    squaring = load("resultfile.squaring")

Row = dict[str, Any]
