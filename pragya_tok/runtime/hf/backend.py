"""Programs change a fast tokenizer through its backend, as sentence-transformers does to lower-case text."""

import tokenizers
from tokenizers import normalizers


def backend_state(backend: tokenizers.Tokenizer, size: int) -> tuple[object, ...]:
    """What changes when a stage that cuts text is replaced, or a token is added to the `size` that there were."""
    return _stage_state(backend.normalizer), _stage_state(backend.pre_tokenizer), backend.id_to_token(size)


def _stage_state(stage: object) -> object:
    if isinstance(stage, normalizers.Sequence):
        return tuple(map(_stage_state, stage))
    # A precompiled normalizer's state is a table of 300 kB, which cannot be edited.
    return type(stage) if stage is None or isinstance(stage, normalizers.Precompiled) else stage.__getstate__()  # type: ignore[attr-defined]
