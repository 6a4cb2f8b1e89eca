"""One class for each kind of vocabulary, apart so that a folder ships only the code that its kind needs."""
