"""The compiled encoder. It knows arrays, not files or transformers."""
