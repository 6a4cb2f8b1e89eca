"""Cut text into the pieces that a pattern matches."""
