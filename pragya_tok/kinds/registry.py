"""Every kind of vocabulary, in order of precedence within a folder."""

from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.ranks import Ranks
from pragya_tok.kinds.raw_bytes import RawBytes
from pragya_tok.kinds.sentence_piece.kind import SentencePiece
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.kinds.word_bpe.kind import WordBpe

KINDS: list[type[Kind]] = [Ranks, WordBpe, TokenizerJson, SentencePiece, RawBytes]
