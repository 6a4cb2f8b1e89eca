"""Run a tokenizer in other people's servers: what each of them reads, and llama.cpp's GGUF files."""
