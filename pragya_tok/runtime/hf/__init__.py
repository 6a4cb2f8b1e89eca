"""The transformers class. It translates arguments and results, and holds no tokenizing logic."""
