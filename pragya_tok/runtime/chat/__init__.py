"""Render a chat so that only its template makes control tokens."""
