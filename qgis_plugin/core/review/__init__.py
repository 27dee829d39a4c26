"""The state of a review. The widgets of the Review tab only show it."""
