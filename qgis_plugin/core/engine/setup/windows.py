"""Lets an environment on Windows find the DLLs of its base, and the newest Visual C++ runtime."""

from __future__ import annotations

import os
import struct
from pathlib import Path

from .interpreters import Interpreter

_VISUAL_CPP = "msvcp140.dll"
_RECENT_VISUAL_CPP = (14, 40)  # ONNX Runtime may crash on an earlier one
_VERSION_RECORD = struct.pack("<I", 0xFEEF04BD)  # VS_FIXEDFILEINFO's signature
_SEARCH_SYSTEM32 = 0x800


def _dll_folders(base: Interpreter) -> list[Path]:
    """Where OSGeo4W and conda keep sqlite3.dll, OpenSSL and the Visual C++ runtime."""
    folders = [base.prefix / "Library" / "bin"]
    if base.prefix.parent.name.lower() == "apps":
        folders.append(base.prefix.parents[1] / "bin")
    return [folder for folder in folders if folder.is_dir()]


def _system32() -> Path:
    return Path(os.environ["SYSTEMROOT"], "System32")


def _visual_cpp_in(folder: Path) -> tuple[int, int]:
    """Its version, or (0, 0) where there is none."""
    try:
        content = (folder / _VISUAL_CPP).read_bytes()
        minor, major = struct.unpack_from("<HH", content, content.rindex(_VERSION_RECORD) + 8)
    except (OSError, ValueError):
        return 0, 0
    return major, minor


def _own_visual_cpp(base: Interpreter) -> tuple[int, int]:
    return max(map(_visual_cpp_in, [base.prefix, *_dll_folders(base)]))


def has_old_visual_cpp(base: Interpreter) -> bool:
    return max(_own_visual_cpp(base), _visual_cpp_in(_system32())) < _RECENT_VISUAL_CPP


def start_up_lines(base: Interpreter) -> list[str]:
    """For a .pth file. The base has a sitecustomize.py, which an environment never loads."""
    lines = [
        f"import os; os.path.isdir({path!a}) and os.add_dll_directory({path!a})"
        for path in map(str, _dll_folders(base))
    ]
    # Those folders come before System32, but a DLL that is loaded already comes before both.
    if _visual_cpp_in(_system32()) > _own_visual_cpp(base):
        for suffix in ("", "_1", "_2", "_atomic_wait"):
            path = str(_system32() / f"msvcp140{suffix}.dll")
            load = f"ctypes.WinDLL({path!a}, winmode={_SEARCH_SYSTEM32})"
            lines.append(f"import ctypes, os; os.path.isfile({path!a}) and {load}")
    return lines
