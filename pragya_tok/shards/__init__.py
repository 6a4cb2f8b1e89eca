"""Turn a corpus into the files that pre-training code loads, and read them back."""
