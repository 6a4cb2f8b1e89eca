"""Read and write a tokenizer folder: its config, its export and its code."""
