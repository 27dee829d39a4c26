"""What the panel and the Processing algorithms share. No widgets."""
