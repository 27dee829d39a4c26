"""The land-cover labels."""
