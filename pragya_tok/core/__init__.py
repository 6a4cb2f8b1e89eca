"""An engine with its special tokens and framing. Truncation, padding and offsets are done here, once, on arrays."""
