"""Word BPE in the package. The export and the kernel need one character for END_OF_WORD, and use a space."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from pragya_tok.kernel.bpe.vocabulary import Merges
from pragya_tok.kernel.cutting.automaton import CUT_SEARCH, Automaton, compile_pattern
from pragya_tok.kernel.cutting.charsets import Prober
from pragya_tok.kernel.cutting.syntax import Dialect
from pragya_tok.kernel.switch import KernelInputs
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.base import Kind, unreachable_token
from pragya_tok.kinds.word_bpe.engine import NO_UNKNOWN, UNKNOWN, WordBpeEngine, spaced
from pragya_tok.kinds.word_bpe.merges import END_OF_WORD, live_merges
from pragya_tok.runtime.added_tokens import WHITESPACE, Tokens
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.ragged import Ragged, routed
from pragya_tok.runtime.validation import Json, has_keys, parse_json

# An id that no vocabulary has, which the kernel gives for the later bytes of an unknown character.
_LEFT_OVER = NO_UNKNOWN + 1
_SPACES = WHITESPACE + "\x1c\x1d\x1e\x1f"
_PYTHON = Prober(Dialect.RUST, lambda pattern, text: "".join(re.findall(pattern, text)))


def spaced_words(text: str) -> str:
    """The text as the kernel reads it, with one space after each word."""
    return " ".join([*text.split(), ""])


def word_automaton() -> Automaton:
    return compile_pattern("[^ ]+ ?| ", _PYTHON)


class WordBpe(Kind, WordBpeEngine):
    file_suffix = ".json"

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

    def grown(self, renamed: Mapping[str, str], specials: list[str], tokens: list[str]) -> Kind:
        """A word is built up by new merges, and each step on the way gets an id too."""
        document = parse_json(self.data)
        vocab = {renamed.get(token, token): id for token, id in document["vocab"].items()}
        document |= {
            "vocab": vocab,
            "special_tokens": [renamed.get(t, t) for t in document["special_tokens"]] + specials,
        }

        def include(names: Iterable[str]) -> None:
            for name in names:
                vocab.setdefault(name, self.size + len(vocab) - len(self.vocab))

        include(specials)
        for text in tokens:
            if len(text.split()) != 1:
                raise unreachable_token(text)
            made, *rest = WordBpe(json.dumps(document).encode()).merges.apply([*text.strip(), END_OF_WORD])
            include([made, *rest])
            for part in rest:
                document["merges"].append([made, part])
                include([made := made + part])
        return WordBpe(json.dumps(document, ensure_ascii=False).encode())

    def kernel_inputs(self) -> KernelInputs:
        """Merges of bytes put each known character together before any of the vocabulary's own apply."""
        live = live_merges(self.merges)
        known = sorted({char for token in chain(self._ids, *live) for char in token if not char.isascii()})
        ids = {char.encode()[:end]: self._unknown for char in known for end in range(2, len(char.encode()))}
        ids |= {char.encode(): self._id(char) for char in known}
        merges = [(token, id, len(token) - 1) for token, id in ids.items()]
        merges += [((a + spaced(b)).encode(), self._id(a + b), len(a.encode())) for a, b in live if " " not in a + b]
        ascii_ids = [self._id(END_OF_WORD if byte == 0x20 else chr(byte)) for byte in range(0x80)]
        tokens, token_ids, splits = zip(*merges, strict=True) if merges else ((), (), ())
        byte_ids = ascii_ids + [_LEFT_OVER] * 0x40 + [self._unknown] * 0x40
        return word_automaton(), Merges(byte_ids, tokens, token_ids, splits, whole_pieces=False)

    def _plain_cut(self, text: str, start: int) -> int | None:
        return next((at for at in range(start, min(start + CUT_SEARCH, len(text))) if text[at].isspace()), None)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        kernel = self.switch.encoder
        if kernel and END_OF_WORD not in text and self._unknown != NO_UNKNOWN:
            return [id for id in kernel.encode_one(spaced_words(text)) if id != _LEFT_OVER]
        return super()._encode_one(text, as_text)

    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel:
            return super()._encode_plain(texts)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            ids, offsets = kernel.encode(list(map(spaced_words, texts)))
            is_left_over = ids == _LEFT_OVER
            kept = Ragged(ids[~is_left_over], offsets - np.searchsorted(np.flatnonzero(is_left_over), offsets))
            return self._checked(kept)

        # Characters that spell the end-of-word symbol can merge into it, and the kernel's space cannot follow that.
        return routed(texts, lambda text: "<" in text and END_OF_WORD in text, on_kernel, super()._encode_plain)
