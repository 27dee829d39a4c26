"""LBTCap and the edge-fused captioner as torch modules."""
