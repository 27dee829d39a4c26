"""From the models' maps to polygons, and the GeoPackage that holds them."""
