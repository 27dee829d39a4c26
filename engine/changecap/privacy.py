"""Nothing leaves the computer: the libraries' own telemetry is off."""

import os


def disable_telemetry() -> None:
    """ONNX Runtime reads its switch once, as it loads. Child processes inherit both."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
