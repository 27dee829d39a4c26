"""The widgets of the Review tab."""
