"""Imagery as it is delivered: folders, zips, and a file for each band."""
