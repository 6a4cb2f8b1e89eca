"""Read users' files as a stream of documents."""
