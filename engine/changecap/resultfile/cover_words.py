"""Land cover in ordinary words, and what the models do not see."""

from __future__ import annotations

from .schema import AnyRow

BUILDING, POOL = "building", "pool"
CLASSES = (BUILDING, "paved", "bare", "vegetation", "trees", "water", POOL)
MEASURED = "(measured)"  # ends a description that no model wrote
NOT_DETECTED = (
    "Damage to buildings that still stand, floods, fire and snow are not detected. "
    "Sheds and small extensions are mostly missed."
)
_NAMES = {
    "building": "buildings",
    "paved": "paving",
    "bare": "bare ground",
    "vegetation": "grass or crops",
    "pool": "pools",
}
# What people type when they search for a class.
NOUNS = {
    "building": "building house home roof",
    "paved": "paved paving road street driveway parking asphalt concrete",
    "bare": "bare soil earth dirt sand",
    "vegetation": "vegetation grass crop field farmland meadow lawn",
    "trees": "tree wood woodland forest",
    "water": "water pond lake reservoir river",
    "pool": "pool swimming",
}


def classes_of(run: AnyRow) -> tuple[str, ...]:
    """Those of the result's model, or the usual ones where it lists none."""
    listed = (model.get("cover_classes") for model in run["models"])
    return tuple(next(filter(None, listed), CLASSES))


def is_pool(patch: AnyRow) -> bool:
    """Whether a pool came or went there."""
    return (patch.get("cover_before") == POOL) != (patch.get("cover_after") == POOL)


def is_new_pool(patch: AnyRow) -> bool:
    return is_pool(patch) and patch.get("cover_after") == POOL


def class_name(cover: str | None) -> str:
    """A class of an office's own model keeps its name."""
    return _NAMES.get(cover, cover) if cover else "unknown cover"


def change_in_words(before: str | None, after: str | None) -> str:
    """Such as "trees to paving"; "" where neither is known."""
    if before == after:
        return f"{class_name(before)} altered" if before else ""
    return f"{class_name(before)} to {class_name(after)}"
