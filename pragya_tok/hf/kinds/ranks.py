from pragya_tok.engines.ranks import RankEngine
from pragya_tok.hf.base import BaseTokenizer
from pragya_tok.hf.fast import FastFace


class PragyaTokenizer(BaseTokenizer, FastFace):
    """A `PreTrainedTokenizer` over a rank file."""

    engine_class = RankEngine
