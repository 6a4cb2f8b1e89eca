from pragya_tok.engines.raw_bytes import ByteEngine
from pragya_tok.hf.base import BaseTokenizer
from pragya_tok.hf.fast import FastFace


class PragyaByteTokenizer(BaseTokenizer, FastFace):
    """A `PreTrainedTokenizer` over plain bytes."""

    engine_class = ByteEngine
