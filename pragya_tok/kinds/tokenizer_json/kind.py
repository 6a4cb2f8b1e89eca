"""`tokenizer.json` in the package."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

import tokenizers

from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.cutting.translation import translate
from pragya_tok.kernel.recipe import Recipe
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.editable import Editable, Entry, Merge
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.ranks import RUST
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs, renamed_tokens, with_added
from pragya_tok.kinds.tokenizer_json.engine import JsonEngine
from pragya_tok.kinds.tokenizer_json.entries import cutting_steps, grown_model, restricted_model, word_step
from pragya_tok.kinds.tokenizer_json.recipe import recipe_of
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import printable
from pragya_tok.runtime.post_processor import steps_of, with_framing
from pragya_tok.runtime.validation import Json, parse_json

_DROPPING = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "CharDelimiterSplit", "Metaspace")


class TokenizerJson(Editable, JsonEngine):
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

    @property
    def inner_prefix(self) -> str:  # type: ignore[override]
        return getattr(self.library.model, "continuing_subword_prefix", None) or ""

    @property
    def end_suffix(self) -> str:  # type: ignore[override]
        return getattr(self.library.model, "end_of_word_suffix", None) or ""

    @property
    def word_pattern(self) -> str | None:  # type: ignore[override]
        step = word_step(cutting_steps(self.stages["pre_tokenizer"]))
        return step["pattern"]["Regex"] if step else None

    @property
    def byte_fallback(self) -> list[int]:
        return super().byte_fallback if getattr(self.library.model, "byte_fallback", True) else []

    @property
    def unknown_id(self) -> int | None:
        return self._unknown_id

    def _words(self, text: str) -> list[str]:
        library, body = self.library, text.removeprefix(self.inner_prefix)
        normal = library.normalizer.normalize_str(body) if library.normalizer else body
        cut = library.pre_tokenizer.pre_tokenize_str(normal) if library.pre_tokenizer else [(normal, ())]
        return [self.inner_prefix * (body != text) + word for word, _ in cut if word]

    def parts(self, word: str) -> list[str]:
        return [token.value for token in self.library.model.tokenize(word)]

    def merge_list(self) -> list[Merge]:
        return merge_pairs(parse_json(self.data)["model"]) if self.model_type == "BPE" else []

    def with_entries(self, entries: Sequence[Entry]) -> "TokenizerJson":
        document, added = self.export(), {name: token.id for name, token in self.added.items()}
        document["model"] = grown_model(document["model"], added, entries, self.ids_for(entries))
        return TokenizerJson(json.dumps(document).encode())

    def restricted(self, new_ids: Mapping[int, int]) -> "TokenizerJson":
        added = {name: token._replace(id=new_ids[token.id]) for name, token in self.added.items()}
        document = with_added(self.export(), added)
        document["model"] = restricted_model(
            document["model"], new_ids, self.merges_without(self.merge_list(), new_ids)
        )
        if (framing := self.stated_framing()).ids:
            tokens = {new_ids[id]: self.tokens[id] for id in framing.ids}
            document = with_framing(document, framing.replaced(new_ids), tokens)
        return TokenizerJson(json.dumps(document).encode())

    def with_pattern(self, pattern: str) -> "TokenizerJson":
        with suppress(UnsupportedError):
            pattern = translate(pattern, RUST, ONIGURUMA)
        steps = cutting_steps(self.stages["pre_tokenizer"])
        old = word_step(steps)
        steps = [step | {"pattern": {"Regex": pattern}} if step is old else step for step in steps]
        document = self.export() | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
        return TokenizerJson(json.dumps(document).encode())

    def with_specials(self, renamed: Mapping[str, str], specials: Sequence[str]) -> "TokenizerJson":
        old = (token._replace(content=renamed.get(name, name)) for name, token in self.added.items())
        added = {token.content: token for token in old}
        added |= {token: AddedToken(token, id) for id, token in enumerate(specials, self.size)}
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
