"""Word BPE in the package. The export and the kernel need one character for END_OF_WORD, and use a space."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from pragya_tok.kernel.cutting.automaton import Automaton, compile_pattern
from pragya_tok.kernel.cutting.charsets import Prober
from pragya_tok.kernel.cutting.syntax import Dialect
from pragya_tok.kernel.recipe import Append, Bpe, FindTokens, Recipe, Split
from pragya_tok.kernel.tables import RARE
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.editable import Editable, Entry, Merge
from pragya_tok.kinds.word_bpe.engine import NO_UNKNOWN, UNKNOWN, WordBpeEngine, spaced
from pragya_tok.kinds.word_bpe.merges import END_OF_WORD, live_merges, symbols_of
from pragya_tok.runtime.added_tokens import WHITESPACE, AddedToken
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.validation import Json, has_keys, parse_json

_SPACES = WHITESPACE + "\x1c\x1d\x1e\x1f"
_PYTHON = Prober(Dialect.RUST, lambda pattern, text: "".join(re.findall(pattern, text)))


def spaced_words(text: str) -> str:
    """The text as training reads it, with one space after each word."""
    return " ".join([*text.split(), ""])


def word_automaton() -> Automaton:
    return compile_pattern("[^ ]+ ?| ", _PYTHON)


class WordBpe(Editable, WordBpeEngine):
    file_suffix = ".json"
    end_suffix = END_OF_WORD

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return has_keys(data, "special_tokens", "vocab", "merges")

    def export(self) -> Json:
        live, replace = live_merges(self.merges), export_parts.replace
        if any(END_OF_WORD in left + right.removesuffix(END_OF_WORD) for left, right in live):
            raise NoExportError(f"its merges can spell {END_OF_WORD} from characters")
        if any(left + right not in self._ids for left, right in live) or END_OF_WORD not in self._ids:
            raise NoExportError("its merges make tokens that have no id")
        vocab = {spaced(token): id for token, id in self._ids.items()} | self.special_ids
        model = export_parts.bpe(vocab, ((left, spaced(right)) for left, right in live), unk_token=UNKNOWN)
        closing = [replace(" ", Regex=f"[{_SPACES}]"), replace(" ", Regex=r"(?<=[^ ])\z")]
        specials = [replace(f"{token} ", Regex=rf"\A{re.escape(token)}\z") for token in self.special_ids]
        tidy = replace("", Regex=r"\A +| +\z|(?<! ) +(?=[.,!?;:])")
        return export_parts.document(
            self,
            model,
            normalizer={"type": "Sequence", "normalizers": closing},
            pre_tokenizer=export_parts.split("[^ ]+ ", drops_gaps=True),
            decoder={"type": "Sequence", "decoders": [*specials, {"type": "Fuse"}, tidy]},
        )

    @property
    def unknown_id(self) -> int | None:
        return self.vocab.get(UNKNOWN)

    def _words(self, text: str) -> list[str]:
        return [word + END_OF_WORD for word in text.split()]

    def parts(self, word: str) -> list[str]:
        return self.merges.apply(symbols_of(word))

    def merge_list(self) -> list[Merge]:
        return live_merges(self.merges)

    def with_specials(self, renamed: Mapping[str, str], specials: Sequence[str]) -> "WordBpe":
        vocab = {renamed.get(token, token): id for token, id in self.vocab.items()}
        vocab |= {token: id for id, token in enumerate(specials, self.size)}
        return self._with(vocab=vocab, special_tokens=[*(renamed.get(token, token) for token in self.added), *specials])

    def with_entries(self, entries: Sequence[Entry]) -> "WordBpe":
        merges = [*self.merges.merges, *(entry.parts for entry in entries if entry.parts)]
        return self._with(vocab=self.vocab | self.ids_for(entries), merges=merges)

    def restricted(self, new_ids: Mapping[int, int]) -> "WordBpe":
        vocab = {token: new_ids[id] for token, id in self.vocab.items() if id in new_ids}
        return self._with(vocab=vocab, merges=self.merges_without(self.merges.merges, new_ids))

    def _with(self, **changes: object) -> "WordBpe":
        return WordBpe(json.dumps(parse_json(self.data) | changes, ensure_ascii=False).encode())

    def recipe(self) -> Recipe:
        live = [(left, right) for left, right in live_merges(self.merges) if " " not in left + right]

        def id_of(symbol: str) -> int:
            return RARE if self._id(symbol) == NO_UNKNOWN else self._id(symbol)

        characters = sorted(set(chain.from_iterable(chain(self._ids, *live))))
        model = Bpe(
            [],
            [(left + spaced(right)).encode() for left, right in live],
            [id_of(left + right) for left, right in live],
            [len(left.encode()) for left, _ in live],
            alphabet={char: id_of(char) for char in characters} | {" ": id_of(END_OF_WORD)},
            unknown=RARE if self._unknown == NO_UNKNOWN else self._unknown,
        )
        # Characters that spell the end-of-word symbol can merge into it, and the kernel's space cannot follow that.
        spelled = FindTokens({END_OF_WORD: AddedToken("", RARE)})
        words = Split(compile_pattern(f"[^{_SPACES}]+", _PYTHON), keeps_gaps=False)
        return Recipe([FindTokens(self.added), spelled, words, Append(" ")], model)
