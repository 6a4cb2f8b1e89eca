"""What the entry file of a format 2 folder imports. Published folders name this module, so it has to stay."""

from pragya_tok.pretrained import PragyaTokenizer

__all__ = ["PragyaTokenizer"]
