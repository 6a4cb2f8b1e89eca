"""What a published folder needs in order to load, encode, decode, chat and save itself.

`pragya_tok.folder.bundling` copies this code into each folder, so it imports nothing from the rest of the package.
"""
