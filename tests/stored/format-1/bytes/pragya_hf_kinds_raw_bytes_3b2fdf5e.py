from .pragya_engines_raw_bytes_3b2fdf5e import ByteEngine
from .pragya_hf_base_3b2fdf5e import BaseTokenizer
from .pragya_hf_fast_3b2fdf5e import FastFace


class PragyaByteTokenizer(BaseTokenizer, FastFace):
    """A `PreTrainedTokenizer` over plain bytes."""

    engine_class = ByteEngine
