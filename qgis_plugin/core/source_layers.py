"""The images that a result was made from, as layers."""

from __future__ import annotations

import os
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsContrastEnhancement,
    QgsCoordinateReferenceSystem,
    QgsMultiBandColorRenderer,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
)

from .common import log
from .files import file_of, same_file
from .result_format import Row


def _mosaic(folder: str, source: Row) -> str:
    """A virtual raster over the files of a folder or a zip that the run used."""
    prefix = "" if os.path.isdir(folder) or folder.startswith("/vsi") else "/vsizip/"
    files = [f"{prefix}{folder}/{name}" for name in source["used"]]
    path = QgsProcessingUtils.generateTempFilename("mosaic.vrt")
    try:
        gdal.BuildVRT(path, files, separate=source.get("band_files", False))
    except RuntimeError as error:  # the picture's title then says that it cannot be opened
        log(str(error))
    return str(path)


def _show_as_read(layer: QgsRasterLayer, source: Row) -> None:
    """In the run's bands and stretch. QGIS would take NAIP's near-infrared for transparency."""
    provider, bands = layer.dataProvider(), source["bands"]
    if len(set(bands)) < 3 or max(bands) > layer.bandCount():
        return
    renderer = QgsMultiBandColorRenderer(provider, *bands)
    setters = (
        renderer.setRedContrastEnhancement,
        renderer.setGreenContrastEnhancement,
        renderer.setBlueContrastEnhancement,
    )
    for band, low, high, set_contrast in zip(bands, *source["stretch"], setters):
        contrast = QgsContrastEnhancement(provider.dataType(band))
        stretch = QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        contrast.setContrastEnhancementAlgorithm(stretch, False)
        contrast.setMinimumValue(low, False)
        contrast.setMaximumValue(high)
        set_contrast(contrast)
    layer.setRenderer(renderer)


def imagery_layer(result: Path, source: Row) -> QgsRasterLayer:
    """A copy of the project's layer, for its style; else the file, wherever it now lies."""
    places = [result.parent / source[key] for key in ("path", "relative_path", "name")]
    path = next((str(place) for place in places if os.path.exists(place)), source["path"])
    for shown in QgsProject.instance().mapLayers().values():
        if shown.providerType() != "gdal" or not shown.isValid():
            continue
        namesake = not os.path.exists(path) and Path(file_of(shown)).name == source["name"]
        if namesake or same_file(file_of(shown), path):
            layer = shown.clone()
            layer.setScaleBasedVisibility(False)
            layer.renderer().setOpacity(1)
            if source.get("alpha_is_imagery", True):  # format 1 does not say
                layer.renderer().setAlphaBand(-1)
            return layer
    layer = QgsRasterLayer(_mosaic(path, source) if source.get("used") else path, source["name"])
    if layer.isValid():
        _show_as_read(layer, source)
        if source.get("crs_given"):
            layer.setCrs(QgsCoordinateReferenceSystem(source["crs_given"]))
    return layer
