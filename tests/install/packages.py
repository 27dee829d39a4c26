"""Tiny wheels that stand in for the real libraries, and servers of our own to get them from."""

import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

LIBRARIES = ("numpy", "onnxruntime", "cv2", "rasterio", "pyogrio", "pyproj", "shapely")


def write_wheel(folder, name, version="1.0", modules=(), code="", extras=()):
    """Into `folder/name`, which makes `folder` an index."""
    stem = f"{name.replace('-', '_')}-{version}"
    (folder / name).mkdir(parents=True, exist_ok=True)
    provides = "".join(f"Provides-Extra: {extra}\n" for extra in extras)
    with zipfile.ZipFile(folder / name / f"{stem}-py3-none-any.whl", "w") as wheel:
        for module in modules:
            wheel.writestr(f"{module}.py", code)
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{provides}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, handler=Files):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def only_index(address):
    """Variables that have pip ask this index and no other."""
    return {
        "PIP_INDEX_URL": address,
        "PIP_EXTRA_INDEX_URL": address,
        "PIP_RETRIES": "1",
    }
