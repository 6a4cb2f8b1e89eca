"""`tokenizer.json` in the package."""

import json
from collections.abc import Mapping

import tokenizers

from pragya_tok.kernel.recipe import Recipe
from pragya_tok.kinds.base import Kind, unreachable_token
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.tokenizer_json.editing import renamed_tokens, with_added
from pragya_tok.kinds.tokenizer_json.engine import JsonEngine
from pragya_tok.kinds.tokenizer_json.recipe import recipe_of
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import printable
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json, parse_json

_DROPPING = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "CharDelimiterSplit", "Metaspace")


class TokenizerJson(Kind, JsonEngine):
    has_fast_interface = True

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return b'"model"' in data and (b'"added_tokens"' in data or b'"pre_tokenizer"' in data)

    @property
    def is_lossless(self) -> bool:
        has_every_byte = self._is_byte_level and all(printable(bytes([byte])) in self.vocab for byte in range(0xC0))
        drops_text = any(
            step["type"] in _DROPPING or step.get("behavior") == "Removed" for step in self._pre_tokenizers
        )
        has_suffix = getattr(self.library.model, "end_of_word_suffix", None)
        return has_every_byte and not (
            drops_text or steps_of(self.stages["normalizer"]) or self.adds_prefix_space or has_suffix
        )

    def configured(self, config: Json) -> "TokenizerJson":
        listed = listed_tokens(config, self.added)
        added = self.added | {token.content: token for token in listed}
        for token in named_tokens(config):
            if token in added:
                added[token] = added[token]._replace(special=True)
            elif (id := self.library.token_to_id(token)) is not None:
                added[token] = AddedToken(token, id)
            else:
                added[token] = AddedToken(token, max(self.size, *(each.id + 1 for each in added.values()), 0))
        if (self.stages["pre_tokenizer"] or {}).get("type") != "ByteLevel":
            config = config | {"add_prefix_space": None}  # Stock classes write this key whether or not they used it.
        if added == self.added:
            return self.with_options(config)
        engine = TokenizerJson(json.dumps(with_added(parse_json(self.data), added)).encode())
        for content, wanted, *_ in listed:
            if (id := engine.id_of(content)) != wanted:
                raise ValueError(f"the config gives {content!r} the id {wanted}, but the vocabulary gives it {id}")
        return engine.with_options(config)

    def export(self) -> Json:
        return self._document()

    def grown(self, renamed: Mapping[str, str], specials: list[str], tokens: list[str]) -> Kind:
        """New tokens are added tokens, as in transformers."""
        for text in tokens:
            if self.library.pre_tokenizer and len(self.library.pre_tokenizer.pre_tokenize_str(text)) > 1:
                raise unreachable_token(text)
        old = (token._replace(content=renamed.get(name, name)) for name, token in self.added.items())
        added = {token.content: token for token in old}
        for id, token in enumerate([*specials, *tokens], self.size):
            added[token] = AddedToken(token, id, special=token in specials, normalized=token not in specials)
        document = with_added(renamed_tokens(self.export(), {}, renamed), added)
        if isinstance(vocab := document["model"]["vocab"], dict) and len(self.tokens) < self.size:
            vocab |= {token.content: token.id for token in added.values()}  # or `tokenizers` would close the gaps
        engine = TokenizerJson(json.dumps(document).encode())
        if moved := [name for name, token in added.items() if engine.added[name].id != token.id]:
            raise ValueError(f"Cannot add {moved[0]!r}: a piece of the vocabulary is spelled so. Choose another.")
        return engine

    def recipe(self) -> Recipe:
        return recipe_of(self.library, self.added)

    def library_version(self) -> str:
        return tokenizers.__version__
