"""The user's vector files and tables."""
