from typing import cast

import tiktoken

from pragya_tok.engines.ranks import RankEngine
from pragya_tok.hf.base import BaseTokenizer


class PragyaTokenizer(BaseTokenizer):
    """A `PreTrainedTokenizer` over a rank file."""

    engine_class = RankEngine

    @property
    def tokenizer(self) -> tiktoken.Encoding:
        """Where xgrammar looks for the vocabulary."""
        return cast(RankEngine, self._core.engine).encoding
