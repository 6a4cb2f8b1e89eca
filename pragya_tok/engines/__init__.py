"""One module for each kind of vocabulary: read it, turn text into ids and ids into text, export it."""
