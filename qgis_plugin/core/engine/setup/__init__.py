"""Builds the engine's Python environment. Nothing here imports QGIS, so it runs under Wine too."""
