"""A result's GeoPackage: its fields, reviews, measuring and migrations.

QGIS loads this package too. It therefore keeps to the standard library, to Python 3.9 and to
relative imports.
"""
