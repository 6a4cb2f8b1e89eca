from .pragya_engines_raw_bytes_ceb4892e import ByteEngine
from .pragya_hf_base_ceb4892e import BaseTokenizer
from .pragya_hf_fast_ceb4892e import FastFace


class PragyaByteTokenizer(BaseTokenizer, FastFace):
    """A `PreTrainedTokenizer` over plain bytes."""

    engine_class = ByteEngine
