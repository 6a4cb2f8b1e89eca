from pragya_tok.engines.word_bpe import WordBpeEngine
from pragya_tok.hf.base import BaseTokenizer


class PragyaWordTokenizer(BaseTokenizer):
    """A `PreTrainedTokenizer` over a word BPE file."""

    engine_class = WordBpeEngine
