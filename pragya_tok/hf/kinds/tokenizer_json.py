from pragya_tok.engines.tokenizer_json import JsonEngine
from pragya_tok.hf.base import BaseTokenizer
from pragya_tok.hf.fast import FastFace


class PragyaJsonTokenizer(BaseTokenizer, FastFace):
    """A `PreTrainedTokenizer` over a `tokenizer.json`."""

    engine_class = JsonEngine
