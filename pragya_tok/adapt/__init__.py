"""Change the vocabulary of an existing model, and its weights to match."""
