"""Verify, extend and push a folder. None of this is shipped in one."""
