"""Byte-pair encoding, for the pieces that the cache does not hold."""
