"""One module or package for each kind of vocabulary. `registry` lists them, and `base` says what one provides."""
