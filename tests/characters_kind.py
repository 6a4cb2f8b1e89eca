"""A whole kind of vocabulary in one module: a file of characters, each of which is one token."""

from pragya_tok.kinds.base import Kind
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.decoding import TableDecoder
from pragya_tok.runtime.engine import SegmentEngine
from pragya_tok.runtime.ragged import Ragged

HEADER = "characters:"


class CharacterEngine(SegmentEngine):
    kind = "characters"
    file_name = "characters.txt"

    def _read(self, data):
        self._ids = {character: id for id, character in enumerate(data.decode().removeprefix(HEADER), 1)}
        return len(self._ids) + 1, [AddedToken("<unk>", 0)]

    def _ordinary_tokens(self):
        return {id: character for character, id in self._ids.items()}

    def _decoder(self):
        return TableDecoder({id: token.encode() for id, token in self.tokens.items()}.get)

    def _encode_plain(self, texts, limit=None):
        return Ragged.from_lists([self._ids.get(character, 0) for character in text] for text in texts)

    def _plain_offsets(self, texts, words):
        rows = [[(self._ids.get(character, 0), at, at + 1, 1) for at, character in enumerate(text)] for text in texts]
        return Ragged.from_arrays(rows, 4)


class Characters(Kind, CharacterEngine):
    @classmethod
    def recognises(cls, data):
        return data.startswith(HEADER.encode())
