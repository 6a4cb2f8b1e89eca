from typing import Any, cast

from pragya_tok.engines.sentence_piece import SentencePieceEngine
from pragya_tok.hf.base import BaseTokenizer


class PragyaSentencePieceTokenizer(BaseTokenizer):
    """A `PreTrainedTokenizer` over a SentencePiece model."""

    engine_class = SentencePieceEngine

    @property
    def sp_model(self) -> Any:
        """Where xgrammar looks for the vocabulary."""
        return cast(SentencePieceEngine, self._core.engine).library
