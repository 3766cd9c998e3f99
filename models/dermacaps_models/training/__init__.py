"""From data folders to trained weights."""
