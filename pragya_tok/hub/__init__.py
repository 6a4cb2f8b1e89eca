"""Verify a folder, and push it to the Hub."""
