"""`pragya-tok show`: why a text splits as it does."""
