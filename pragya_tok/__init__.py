"""Train, wrap, adapt, check and publish a tokenizer. Each name is imported when first used, to keep this light."""

import importlib
from typing import TYPE_CHECKING

from pragya_tok.version import VERSION as __version__

if TYPE_CHECKING:
    from pragya_tok.acceleration.hooks import accelerate
    from pragya_tok.adapt.diff import diff
    from pragya_tok.adapt.extend import extend
    from pragya_tok.adapt.prune import prune
    from pragya_tok.api.loading import load
    from pragya_tok.api.tokenizer import Tokenizer
    from pragya_tok.corpus.reading import read_documents
    from pragya_tok.pretrained import PragyaTokenizer, to_transformers
    from pragya_tok.reuse import load_or_train
    from pragya_tok.shards.reader import Shards
    from pragya_tok.training.train import train

__all__ = [
    "PragyaTokenizer",
    "Shards",
    "Tokenizer",
    "__version__",
    "accelerate",
    "diff",
    "extend",
    "load",
    "load_or_train",
    "prune",
    "read_documents",
    "to_transformers",
    "train",
]

_MODULES = {
    "PragyaTokenizer": "pretrained",
    "Shards": "shards.reader",
    "Tokenizer": "api.tokenizer",
    "accelerate": "acceleration.hooks",
    "diff": "adapt.diff",
    "extend": "adapt.extend",
    "load": "api.loading",
    "load_or_train": "reuse",
    "prune": "adapt.prune",
    "read_documents": "corpus.reading",
    "to_transformers": "pretrained",
    "train": "training.train",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
