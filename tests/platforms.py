"""Tests that need Wine, software Vulkan or Debian's Python skip without it, except in .ci/run."""

import os

import pytest


def require(present, what):
    if not present:
        stop = pytest.fail if os.environ.get("CHANGECAP_ALL_PLATFORMS") else pytest.skip
        stop(f"this needs {what}; .ci/run shows how to install it")
