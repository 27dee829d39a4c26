"""What an application's status says of whether it is a permit."""

from __future__ import annotations

import re

from changecap.vectors.tables import cells

GRANTED, REFUSED, PENDING = "granted", "refused", "pending"
BLANK = "(blank)"
_REFUSED = re.compile(
    r"\b(refus|reject|den(y|ied|ial)|declin|disapprov|dismiss|withdr|w drawn|void|cancel|revo[kc]|"
    r"abandon|abort|invalid|deleted|abgelehnt|versagt|zuruckge|widerruf|storniert|rejet|annul|"
    r"retir|denegad|rechazad|anulad|desistid|geweigerd|ingetrokken|respint|indeferid)"
)
_PENDING = re.compile(
    r"\b(pending|applied|submitted|received|registered|review|plan check|awaiting|incomplete|"
    r"undecided|draft|beantragt|en cours|en tramite|aangevraagd)"
)
_DECIDED_FOR = re.compile(
    r"\b(issued|approv(ed|al|e)|grant(ed)?|permitted|allowed|genehmigt|erteilt|bewilligt|"
    r"accordee?|autorisee?|delivree?|aprobad[oa]|concedid[oa]|otorgad[oa]|verleend)\b"
)
_CARRIED_OUT = re.compile(
    r"\b(final|complete|closed|active|open\b|expired|occupan|co\b|c of o|signed off|inspect|"
    r"under construction|in progress|renewed|abgeschlossen|fertig|termine|finalizad|vigente)"
)
_NOT = re.compile(r"\b(not|non|no|never|nicht|niet)\b")


def meaning(status: str) -> str:
    """GRANTED, REFUSED or PENDING; "" for a word that is not known, or says two things."""
    words = cells.plain(status)
    refused, granted, pending = (p.search(words) for p in (_REFUSED, _DECIDED_FOR, _PENDING))
    if _NOT.search(words):
        return REFUSED if granted and not refused else ""
    if granted:
        return "" if refused else GRANTED
    if refused:
        return REFUSED
    if _CARRIED_OUT.search(words):
        return "" if pending else GRANTED
    return PENDING if pending else ""


def meanings(statuses: set[str]) -> dict[str, str]:
    """Of a column's values. Where only exceptions are filled in, a blank is a permit, as is the
    only value of a column."""
    found = {status: meaning(status) for status in statuses}
    unknown = [status for status, own in found.items() if not own]
    if len(unknown) == 1 and GRANTED not in found.values():
        (last,) = unknown
        if last == BLANK or len(found) == 1:
            found[last] = GRANTED
    return found
