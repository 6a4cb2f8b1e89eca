"""The `tokenizer.json` files of the `tokenizers` library."""
