"""From a result to HTML, PDF and tables. Nothing here needs QGIS or a network."""
