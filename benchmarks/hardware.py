"""The computer that a figure was measured on, in a line."""

from __future__ import annotations

import contextlib
import platform
import re
from importlib.util import find_spec
from pathlib import Path

from changecap.inference.runtime import NoGpu, available_cores, import_runtime, webgpu_device


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = re.search(r"model name\s*: (.+)", text)
    flags = [
        flag for flag in ("avx2", "avx512_vnni", "avx_vnni", "amx_int8") if f" {flag} " in text
    ]
    return (name[1] if name else platform.processor()) + (f" ({', '.join(flags)})" if flags else "")


def _graphics_cards() -> list[str]:
    """Runtimes before 1.23 list no hardware, and later ones only what a provider can use."""
    if not find_spec("onnxruntime"):
        return []
    runtime = import_runtime()
    with contextlib.suppress(NoGpu):
        webgpu_device()
    devices = [one.device for one in getattr(runtime, "get_ep_devices", list)()]
    return sorted(
        {
            one.metadata.get("Description") or f"PCI {one.vendor_id:04x}:{one.device_id:04x}"
            for one in devices
            if one.type.name == "GPU"
        }
    )


def describe_hardware() -> str:
    processor = f"{available_cores()} cores of {_processor()}"
    return ", ".join([processor, *_graphics_cards(), platform.system()])
