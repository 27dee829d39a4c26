"""Where programs written for the first release import these from."""

from changecap.training.data.reviewed import Dataset, write_dataset

__all__ = ["Dataset", "write_dataset"]
