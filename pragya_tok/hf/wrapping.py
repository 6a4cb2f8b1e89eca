"""From a core tokenizer to the transformers class for its kind."""

import importlib
from typing import Any

from pragya_tok.core.tokenizer import Tokenizer
from pragya_tok.folder.shipping import CLASSES, PACKAGE


def to_transformers(tok: Tokenizer, **settings: Any) -> Any:
    """A `PreTrainedTokenizer` over the same vocabulary. `settings` are as for `from_pretrained`."""
    module, name = CLASSES[tok.engine.kind]
    return getattr(importlib.import_module(f"{PACKAGE}.{module}"), name)(tok, **settings)
