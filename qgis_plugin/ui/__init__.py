"""The dock and its tools."""
