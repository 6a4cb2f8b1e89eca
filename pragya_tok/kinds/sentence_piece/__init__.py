"""SentencePiece `.model` files."""
