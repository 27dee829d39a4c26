"""Tiny wheels that stand in for the real libraries, and servers of our own to get them from."""

import ssl
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import trustme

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
def serving(folder, handler=Files, authority=None):
    """With an `authority`, over HTTPS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if authority else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def write_authority(path):
    """A certificate authority that nothing else trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(path)
    return authority


def only_index(address):
    """Variables that have pip ask this index and no other."""
    return {
        "PIP_INDEX_URL": address,
        "PIP_EXTRA_INDEX_URL": f"{address}/nothing",
        "PIP_RETRIES": "1",
    }
