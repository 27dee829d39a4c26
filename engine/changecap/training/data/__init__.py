"""Readers and writers of datasets. None needs torch."""
