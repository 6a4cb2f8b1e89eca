"""Everything that `pragya_tok.load` takes. None of this is shipped in a folder."""
