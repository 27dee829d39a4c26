"""Writes, reads and merges whole results, and carries reviews from one to another."""
