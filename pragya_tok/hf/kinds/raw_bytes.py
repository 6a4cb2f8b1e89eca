from pragya_tok.engines.raw_bytes import ByteEngine
from pragya_tok.hf.base import BaseTokenizer


class PragyaByteTokenizer(BaseTokenizer):
    """A `PreTrainedTokenizer` over plain bytes."""

    engine_class = ByteEngine
