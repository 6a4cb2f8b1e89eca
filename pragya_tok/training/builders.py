"""From counted pieces to a vocabulary of each kind."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import AnyStr

import numpy as np

from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.cutting.translation import translate
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.ranks import RUST, SINGLE_BYTES, Ranks, rank_file, special_tokens
from pragya_tok.kinds.sentence_piece.kind import SentencePiece
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.kinds.word_bpe.kind import WordBpe
from pragya_tok.kinds.word_bpe.merges import END_OF_WORD
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import printable
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import character_numbers, code_points
from pragya_tok.runtime.validation import library_errors
from pragya_tok.training.counting import Pieces
from pragya_tok.training.learner import learn_merges

# What SentencePiece's trainer cannot take inside a word: its own separators and marks.
_UNTRAINABLE = re.compile("[\0\t\n\r▁▅]+")


def room_for_merges(size: int, alphabet: int, specials: Sequence[str]) -> int:
    if size < alphabet + len(specials):
        raise ValueError(
            f"A vocabulary of {size:,} is too small: the alphabet takes {alphabet:,} ids and the special tokens "
            f"{len(specials):,}. Ask for at least {alphabet + len(specials):,}."
        )
    return size - alphabet - len(specials)


def _learned_tokens(alphabet: Sequence[AnyStr], merges: Array) -> tuple[list[AnyStr], list[tuple[AnyStr, AnyStr]]]:
    tokens, pairs = list(alphabet), []
    for left, right, _ in merges.tolist():
        pairs.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right])
    return tokens, pairs


def build_ranks(pieces: Pieces, size: int, specials: Sequence[str], pattern: str) -> Kind:
    tokens, _ = _learned_tokens(list(SINGLE_BYTES), learn_merges(*pieces, 256, room_for_merges(size, 256, specials)))
    special_ids = {token: id for id, token in enumerate(specials, len(tokens))}
    return Ranks(
        rank_file("pragya", pattern, {token: id for id, token in enumerate(tokens)}, special_tokens(special_ids))
    )


def build_json(pieces: Pieces, size: int, specials: Sequence[str], pattern: str) -> Kind:
    alphabet = list(map(printable, SINGLE_BYTES))
    tokens, merges = _learned_tokens(alphabet, learn_merges(*pieces, 256, room_for_merges(size, 256, specials)))
    if clashes := set(specials).intersection(tokens):
        raise ValueError(f"The special token {min(clashes)!r} is also how a learned token is spelled. Choose another.")
    with suppress(UnsupportedError):
        pattern = translate(pattern, RUST, ONIGURUMA)
    model = export_parts.bpe({token: id for id, token in enumerate([*specials, *tokens])}, merges)
    added = [AddedToken(token, id) for id, token in enumerate(specials)]
    stages = {"pre_tokenizer": export_parts.split_into_bytes(pattern), "decoder": export_parts.byte_level()}
    return TokenizerJson(json.dumps(export_parts.assemble(added, model, **stages)).encode())


def build_word_bpe(pieces: Pieces, size: int, specials: Sequence[str], pattern: str) -> Kind:
    """Each piece is a word and a space, which stands for END_OF_WORD."""
    data = pieces.piece_bytes.tobytes()
    points = code_points(data.decode())
    present = np.union1d(np.flatnonzero(np.bincount(points)), [ord(" ")])
    alphabet = [END_OF_WORD if point == ord(" ") else chr(point) for point in present.tolist()]
    symbols, bounds = np.searchsorted(present, points).astype(np.int32), character_numbers(data + b" ")[pieces.bounds]
    wanted = room_for_merges(size, len(alphabet), specials)
    tokens, merges = _learned_tokens(
        alphabet, learn_merges(symbols, bounds, pieces.counts, len(alphabet), wanted, least_count=2)
    )
    vocab = {token: id for id, token in enumerate([*specials, *sorted(alphabet), *tokens[len(alphabet) :]])}
    document = {"special_tokens": list(specials), "vocab": vocab, "merges": merges}
    return WordBpe(json.dumps(document, ensure_ascii=False).encode())


def build_sentencepiece(pieces: Pieces, size: int, specials: Sequence[str], pattern: str) -> Kind:
    """The library gets the counted pieces, not the corpus, so its memory has the same cap."""
    from sentencepiece import SentencePieceTrainer

    def rows() -> Iterator[str]:
        data = pieces.piece_bytes.tobytes()
        for (start, end), count in zip(pairwise(pieces.bounds.tolist()), pieces.counts.tolist(), strict=True):
            yield from (f"{word}\t{count}" for word in _UNTRAINABLE.split(data[start:end].decode()) if word)
        yield " \t1"

    model = io.BytesIO()
    try:
        with library_errors("SentencePiece cannot train on this text"):
            SentencePieceTrainer.train(
                sentence_iterator=rows(),
                input_format="tsv",
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                remove_extra_whitespaces=False,
                allow_whitespace_only_pieces=True,
                split_by_unicode_script=False,
                required_chars="▁",
                pad_id=3,
                control_symbols=list(specials[4:]),
                num_threads=1,
                minloglevel=2,
            )
    except ValueError as error:
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            room_for_merges(size, int(needed[1]) - len(specials), specials)
        raise
    return SentencePiece(model.getvalue())


BUILDERS = {
    "ranks": build_ranks,
    "tokenizer.json": build_json,
    "word-bpe": build_word_bpe,
    "sentencepiece": build_sentencepiece,
}
