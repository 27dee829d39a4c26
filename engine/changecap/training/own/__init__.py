"""A model of an office's own: its dataset, its sentences and where it all came from."""
