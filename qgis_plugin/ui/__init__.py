"""The panel and its tools."""
