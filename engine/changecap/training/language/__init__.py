"""What both captioners learn their sentences from."""
