"""Write a folder: its checked export, and its bundled code."""
