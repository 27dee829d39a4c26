"""Scores exported models."""
