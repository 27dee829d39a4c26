"""A map service on the loopback address: one raster as XYZ, WMS, WMTS and WCS, with faults.

Run as `map_server.py RASTER`, it prints its address and serves until stdin closes. Every path
starts with a name of the caller's choice, which has its own faults and log, so that no test meets
another's tiles in QGIS's cache:

    /NAME/fault?answer=503&east_of=X&times=N    tiles east of X fail, each N times (default: always)
    /NAME/raster.tif                            the raster itself, for the login analyst:letmein
    /NAME/log                                   [seconds, path, answer] of each picture asked for
"""

import base64
import json
import math
import sys
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_bounds
from rasterio.warp import reproject, transform_bounds

ZOOM, HALF_WORLD = 18, math.pi * 6378137
TILE_METRES = 2 * HALF_WORLD / 2**ZOOM
WMS = """<WMS_Capabilities version="1.3.0" xmlns="http://www.opengis.net/wms"
 xmlns:xlink="http://www.w3.org/1999/xlink"><Service><Name>WMS</Name></Service><Capability>
<Request><GetMap><Format>image/png</Format><DCPType><HTTP><Get>
<OnlineResource xlink:href="{base}/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>photo</Name><CRS>EPSG:3857</CRS>
<BoundingBox CRS="EPSG:3857" minx="{0}" miny="{1}" maxx="{2}" maxy="{3}"/>
<Dimension name="time" units="ISO8601" default="2022-01-01">2016-01-01,2022-01-01</Dimension>
</Layer></Capability></WMS_Capabilities>"""
WCS = """<WCS_Capabilities version="1.0.0" xmlns="http://www.opengis.net/wcs"
 xmlns:xlink="http://www.w3.org/1999/xlink"><Capability><Request><GetCoverage><DCPType><HTTP><Get>
<OnlineResource xlink:href="{base}/wcs?"/></Get></HTTP></DCPType></GetCoverage></Request>
</Capability><ContentMetadata><CoverageOfferingBrief><name>photo</name></CoverageOfferingBrief>
</ContentMetadata></WCS_Capabilities>"""
COVERAGE = """<CoverageDescription version="1.0.0" xmlns="http://www.opengis.net/wcs"
 xmlns:gml="http://www.opengis.net/gml"><CoverageOffering><name>photo</name><domainSet>
<spatialDomain><gml:Envelope srsName="EPSG:3857"><gml:pos>{0} {1}</gml:pos>
<gml:pos>{2} {3}</gml:pos></gml:Envelope></spatialDomain></domainSet>
<supportedCRSs><requestResponseCRSs>EPSG:3857</requestResponseCRSs></supportedCRSs>
<supportedFormats><formats>GeoTIFF</formats></supportedFormats>
</CoverageOffering></CoverageDescription>"""
WMTS = """<Capabilities version="1.0.0" xmlns="http://www.opengis.net/wmts/1.0"
 xmlns:ows="http://www.opengis.net/ows/1.1"><Contents><Layer><ows:Identifier>photo</ows:Identifier>
<ows:BoundingBox crs="urn:ogc:def:crs:EPSG::3857"><ows:LowerCorner>{0} {1}</ows:LowerCorner>
<ows:UpperCorner>{2} {3}</ows:UpperCorner></ows:BoundingBox>
<Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style><Format>image/png</Format>
<TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile"
 template="{base}/{{TileMatrix}}/{{TileCol}}/{{TileRow}}.png"/></Layer>
<TileMatrixSet><ows:Identifier>web</ows:Identifier>
<ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>
<TileMatrix><ows:Identifier>18</ows:Identifier><ScaleDenominator>{scale}</ScaleDenominator>
<TopLeftCorner>-{half} {half}</TopLeftCorner><TileWidth>256</TileWidth><TileHeight>256</TileHeight>
<MatrixWidth>262144</MatrixWidth><MatrixHeight>262144</MatrixHeight></TileMatrix>
</TileMatrixSet></Contents></Capabilities>"""


class MapService(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, raster):
        super().__init__(("127.0.0.1", 0), Handler)
        with rasterio.open(raster) as source:
            self.pixels, self.transform, self.crs = source.read(), source.transform, source.crs
            self.bounds = transform_bounds(source.crs, "EPSG:3857", *source.bounds)
        self.file = Path(raster).read_bytes()
        self.drawing = threading.Lock()
        self.faults, self.logs, self.failed = {}, defaultdict(list), Counter()

    def picture(self, box, width, height, raw):
        planes = np.zeros((3, height, width), np.uint8)
        with self.drawing:  # rasterio's warning filters are not safe between threads
            reproject(
                self.pixels[:3],
                planes,
                src_transform=self.transform,
                src_crs=self.crs,
                dst_transform=from_bounds(*box, width, height),
                dst_crs="EPSG:3857",
                resampling=rasterio.enums.Resampling.cubic,
            )
            if raw:
                place = ("EPSG:3857", from_bounds(*box, width, height))
                with rasterio.MemoryFile() as file:
                    with file.open("GTiff", width, height, 3, *place, "uint16") as raster:
                        raster.write(planes)
                    return file.read()
        return cv2.imencode(".png", planes.transpose(1, 2, 0)[..., ::-1])[1].tobytes()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, body, kind, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=86400")  # on error pages too, as real ones do
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_file(self):
        file, login = self.server.file, base64.b64encode(b"analyst:letmein").decode()
        if self.headers["Authorization"] != f"Basic {login}":
            self.send(b"", "text/plain", 401, WWW_Authenticate='Basic realm="imagery"')
        elif wanted := self.headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            part = file[first : last + 1]
            place = f"bytes {first}-{first + len(part) - 1}/{len(file)}"
            self.send(part, "image/tiff", 206, Content_Range=place)
        else:
            self.send(file, "image/tiff")

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        service, address = self.server, urlsplit(self.path)
        name, *steps = address.path.strip("/").split("/")
        query = {key.lower(): value for key, value in parse_qsl(address.query)}
        if steps == ["fault"]:
            service.faults[name] = query
            self.send(b"{}", "application/json")
        elif steps == ["log"]:
            self.send(json.dumps(service.logs[name]).encode(), "application/json")
        elif steps == ["raster.tif"]:
            self.send_file()
        elif query.get("request") in ("GetMap", "GetCoverage"):
            box = [float(edge) for edge in query["bbox"].split(",")]
            self.draw(name, box, int(query["width"]), int(query["height"]))
        elif len(steps) == 3:
            west = int(steps[1]) * TILE_METRES - HALF_WORLD
            north = HALF_WORLD - int(steps[2].removesuffix(".png")) * TILE_METRES
            self.draw(name, (west, north - TILE_METRES, west + TILE_METRES, north), 256, 256)
        elif steps not in (["wms"], ["wcs"], ["WMTSCapabilities.xml"]):
            self.send(b"", "text/plain", 404)
        else:
            wcs = COVERAGE if query.get("request") == "DescribeCoverage" else WCS
            capabilities = {"wms": WMS, "wcs": wcs}.get(steps[0], WMTS).format(
                *service.bounds,
                base=f"http://127.0.0.1:{service.server_port}/{name}",
                half=HALF_WORLD,
                scale=TILE_METRES / 256 / 0.00028,
            )
            self.send(capabilities.encode(), "text/xml")

    def draw(self, name, box, width, height):
        service, answer = self.server, "picture"
        fault = service.faults.get(name, {})
        is_hit = "answer" in fault and box[0] >= float(fault.get("east_of", "-inf"))
        if is_hit and service.failed[self.path] < float(fault.get("times", "inf")):
            service.failed[self.path] += 1
            answer = fault["answer"]
        service.logs[name].append([time.monotonic(), self.path, answer])
        if answer == "picture":
            raw = "GetCoverage" in self.path
            self.send(
                service.picture(box, width, height, raw), "image/tiff" if raw else "image/png"
            )
        elif answer == "429":
            self.send(b"Slow down", "text/plain", 429, Retry_After="1")
        elif answer == "empty":
            self.send(b"", "image/png")
        else:
            self.send(b"<html>Sorry</html>", "text/html", 200 if answer == "html" else int(answer))


if __name__ == "__main__":
    with MapService(sys.argv[1]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        sys.stdin.read()
