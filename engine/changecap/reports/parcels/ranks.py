"""How sure it is that some columns of a permit table fill a role."""

from __future__ import annotations

import re

from changecap.reports.parcels.table import Fields
from changecap.vectors.tables import cells

# A hint is used only if the user names it. A doubtful column may well be about something else.
HINT, DOUBTFUL, LIKELY = -1, 0, 1
Ranks = dict[Fields, int]
_OTHERS = re.compile(
    r"contractor|owner|applicant|agent|builder|architect|mail|licen[cs]e|inspect|\boffice\b|"
    r"\b(old|former|previous|parent)\b"
)


def rank_of(fields: Fields, *evidence: object) -> int:
    """One step higher for each piece of evidence that holds, unless it is someone else's."""
    if _OTHERS.search(cells.plain(" ".join(fields))):
        return DOUBTFUL
    return LIKELY + sum(map(bool, evidence))
