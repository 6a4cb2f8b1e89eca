from pragya_tok.engines.tokenizer_json import JsonEngine
from pragya_tok.hf.base import BaseTokenizer


class PragyaJsonTokenizer(BaseTokenizer):
    """A `PreTrainedTokenizer` over a `tokenizer.json`."""

    engine_class = JsonEngine
