"""Errors that the user can mend. The command prints them without a traceback and exits 2."""


class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy.

    A program reads `code` and `facts`, and never the message, whose words may change.
    """

    code = "input"

    def __init__(self, message: str = "", code: str = "", **facts: object) -> None:
        super().__init__(message)
        self.code, self.facts = code or self.code, facts


class ModelError(InputError):
    """A model folder is missing, damaged, of the wrong kind or too new."""

    code = "model"


class DeviceError(InputError):
    """The runtime or the device that was asked for cannot be used."""

    code = "device"


class DatasetError(InputError):
    """A training dataset is missing or not in a layout that we read."""

    code = "dataset"


class RasterError(InputError):
    """An image is missing, unreadable or cannot be placed on the ground."""

    code = "raster"


class ImageryChangedError(RasterError):
    """An image's file is no longer what a run read."""

    code = "imagery_changed"


class NoOverlapError(InputError):
    """The dates, or the dates and the area of interest, share no ground."""

    code = "no_overlap"


class VectorError(InputError):
    """An area, zone or permit file is missing, unreadable or empty."""

    code = "vector"


class OutputError(InputError):
    """The output cannot be written, exists already or is in use."""

    code = "output"


class OutputExistsError(OutputError):
    """Replacing the output needs `overwrite`."""

    code = "output_exists"


class ReviewsAtRiskError(OutputError):
    """Replacing the output needs `discard_reviews`."""

    code = "reviews_at_risk"


class ResultError(InputError):
    """A file is not a ChangeCap GeoPackage that this version reads."""

    code = "result"


class FlightsUnclearError(ResultError):
    """Nothing tells whether earlier reviews are of the same flights. `flights` answers it."""

    code = "flights_unclear"


class Cancelled(Exception):
    """The user stopped the run. Its finished blocks are kept."""
