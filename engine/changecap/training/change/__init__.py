"""Trains LBTCap."""
