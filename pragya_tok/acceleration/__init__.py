"""`pragya_tok.accelerate`: a stock fast tokenizer whose encoding and decoding run on the kernel."""
