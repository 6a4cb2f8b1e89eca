"""The Python API that needs no transformers: `load` and `Tokenizer`."""
