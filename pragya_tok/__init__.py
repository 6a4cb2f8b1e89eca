"""Train, wrap, check and publish a tokenizer. Each name is imported when first used, so this import stays light."""

import importlib
from typing import TYPE_CHECKING, Any

from pragya_tok.version import VERSION as __version__

if TYPE_CHECKING:
    from pragya_tok.core.tokenizer import Tokenizer
    from pragya_tok.hf.kinds.ranks import PragyaTokenizer
    from pragya_tok.hf.wrapping import to_transformers
    from pragya_tok.sources.loading import load

__all__ = ["PragyaTokenizer", "Tokenizer", "__version__", "load", "to_transformers"]

_MODULES = {
    "PragyaTokenizer": "hf.kinds.ranks",
    "Tokenizer": "core.tokenizer",
    "load": "sources.loading",
    "to_transformers": "hf.wrapping",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
