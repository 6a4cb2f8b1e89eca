"""What differs between `tokenizers` 0.x and 1.0. A published folder has no pins, and will meet both."""

from collections.abc import Callable, Sequence
from functools import partial

import tokenizers

# 1.0 gives ids and text only: no offsets, and no access to a tokenizer's stages once it is compiled.
IS_COMPILED = hasattr(tokenizers.Tokenizer, "compile")


def library_of(text: str) -> tokenizers.Tokenizer:
    """A `tokenizer.json`, ready to run, less any truncation and padding that it stores."""
    library = tokenizers.Tokenizer.from_str(text)
    if IS_COMPILED:
        library.truncation = library.padding = None
        return library.compile()
    library.no_truncation()
    library.no_padding()
    return library


def encode_ids(library: tokenizers.Tokenizer, texts: Sequence[str]) -> list[tokenizers.Encoding]:
    return (library.encode_batch if IS_COMPILED else library.encode_batch_fast)(texts, add_special_tokens=False)


def decoding_steps(library: tokenizers.Tokenizer) -> Callable[[int], str | None]:
    """A function that takes one id after another, and gives the text that each adds."""
    if IS_COMPILED:
        return library.decode_stream().step
    return partial(tokenizers.decoders.DecodeStream(skip_special_tokens=False).step, library)
