"""The options of reconcile, and of the export of its updates."""

from dataclasses import replace
from typing import Annotated, TypedDict, Union

from .option import Option, declared
from .reports import ReportKeywords
from .runs import OVERWRITE, DescribeKeywords, PlanKeywords

_OF_REPORTS = declared(ReportKeywords)


class ReconcileKeywords(DescribeKeywords, total=False):
    register_where: Annotated[str, replace(_OF_REPORTS["register_where"], advanced=False)]
    register_id_field: Annotated[
        str,
        Option(
            "text",
            "Id field of the register",
            "The field with the register's own ids; otherwise it is guessed, and named.",
            "",
            "FIELD",
            advanced=False,
        ),
    ]
    register_crs: Annotated[str, _OF_REPORTS["register_crs"]]
    encoding: Annotated[str, _OF_REPORTS["encoding"]]
    register_covers_all: Annotated[
        bool,
        Option(
            "flag",
            "The register covers all of the area",
            "List unrecorded buildings even far beyond the register's outermost ones.",
            False,
            advanced=False,
        ),
    ]
    threshold: Annotated[Union[float, str], declared(PlanKeywords)["threshold"]]
    scenes: Annotated[
        str,
        Option(
            "choice",
            "Tiles that get scene captions",
            "none is quicker. auto is all. Where a scene model would add research-only terms, the "
            "descriptions are measured from land cover.",
            "auto",
            choices=("all", "none", "auto"),
        ),
    ]


class UpdatesKeywords(TypedDict, total=False):
    overwrite: Annotated[bool, Option("flag", "Replace an existing file", OVERWRITE.help, False)]
