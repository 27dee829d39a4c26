"""Trains the scene captioner."""
