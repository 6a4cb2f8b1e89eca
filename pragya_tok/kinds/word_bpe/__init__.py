"""Word BPE: text is split on whitespace, and each word is merged from its characters."""
