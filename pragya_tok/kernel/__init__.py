"""The compiled byte-level BPE encoder. It knows arrays, not files or transformers."""
