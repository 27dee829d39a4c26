"""ChangeCap: what changed between two aerial images, in sentences on a map."""
