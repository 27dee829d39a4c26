"""The colours of the map, the review's pictures and the reports.

Those of one group stay apart for readers with any of the three kinds of colour blindness. The
styles in resources/styles repeat them.
"""

KINDS = {"appeared": "#56b4e9", "removed": "#ff6e3a", "altered": "#f0e442"}
COVER = {
    "building": "#b5179e",
    "paved": "#9e9e9e",
    "bare": "#e69f00",
    "vegetation": "#d4f07a",
    "trees": "#2a9d5c",
    "water": "#1f5fe0",
    "pool": "#4de1ff",
}
OTHER_COVER = "#f5efe0"  # where the class is unknown, or is one of a model's own
CHECK, REJECTED = "#ff40c8", "#bebebe"
CASING = "#141c24"  # under each line, so that it shows on pale roofs and on bare earth
ATTENTION = {0.25: "#8c2981", 0.5: "#f1605d", 0.75: "#fcec8e"}  # by the band's lower bound
