"""The engine's rules for a result: its fields, what verdicts mean, and how it is written.

The dock and the reports thus agree, and a result can be reviewed where no engine is installed.
"""

from typing import TYPE_CHECKING, Any

from .engine_modules import load

if TYPE_CHECKING:
    from changecap.resultfile import colours, database, editing, reviews, schema, summaries
else:
    database, editing = load("resultfile.database"), load("resultfile.editing")
    reviews, schema = load("resultfile.reviews"), load("resultfile.schema")
    colours, summaries = load("resultfile.colours"), load("resultfile.summaries")

Row = dict[str, Any]

__all__ = ["Row", "colours", "database", "editing", "reviews", "schema", "summaries"]
