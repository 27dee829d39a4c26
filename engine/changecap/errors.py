"""Errors that the user can mend. The command prints them without a traceback and exits 2."""


class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


class ModelError(InputError):
    """A model folder is missing, damaged, of the wrong kind or too new."""


class DeviceError(InputError):
    """The runtime or the device that was asked for cannot be used."""


class DatasetError(InputError):
    """A training dataset is missing or not in a layout that we read."""


class RasterError(InputError):
    """An image is missing, unreadable or cannot be placed on the ground."""


class NoOverlapError(InputError):
    """The dates, or the dates and the area of interest, share no ground."""


class VectorError(InputError):
    """An area, zone or permit file is missing, unreadable or empty."""


class OutputError(InputError):
    """The output cannot be written, exists already or is in use."""


class OutputExistsError(OutputError):
    """Replacing the output needs `overwrite`."""


class ReviewsAtRiskError(OutputError):
    """Replacing the output needs `discard_reviews`."""


class ResultError(InputError):
    """A file is not a ChangeCap GeoPackage that this version reads."""


class Cancelled(Exception):
    """The user stopped the run. Its finished blocks are kept."""
