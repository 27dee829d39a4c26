"""Rasters to aligned 256 x 256 RGB pairs with a validity mask."""
