"""The pieces that a text is cut into, and the merges that BPE applies to each."""

from collections.abc import Iterator, Mapping

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.cli.showing.tokens import Piece, bytes_of
from pragya_tok.kinds.editable import BYTE_PIECES, Editable, Merge, earliest_merge
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD


def pieces_of(tok: Tokenizer, text: str) -> list[Piece]:
    engine, words = tok.engine.editable(), list[list[list[int]]]()
    for row in tok.engine.encode_with_offsets([text], tok.tokens_as_text(), words=True).ids.tolist():
        # SentencePiece cuts nothing, but its tokens seldom go on past a space.
        is_spaced = engine.word_pattern is None and bytes_of(engine, row[TOKEN]).startswith(b" ")
        if row[WORD] or is_spaced or not words:
            words.append([])
        words[-1].append(row)
    numbers: dict[str, int] = {}
    ranks = {merge: numbers.setdefault(engine.joined(*merge), len(numbers) + 1) for merge in engine.merge_list()}
    sources = (str.__str__(text)[rows[0][START] : rows[-1][END]] for rows in words)
    return [
        _piece(engine, source, [row[TOKEN] for row in rows], ranks) for source, rows in zip(sources, words, strict=True)
    ]


def _piece(engine: Editable, source: str, ids: list[int], ranks: Mapping[Merge, int]) -> Piece:
    def shown(*tokens: str) -> str:
        data = (bytes_of(engine, engine.vocab[token]) if token in engine.vocab else token.encode() for token in tokens)
        return b"".join(data).decode(errors="surrogateescape")

    tokens = [engine.tokens[id] for id in ids]
    if tokens == [source] and source in engine.added:
        return Piece(source, [], "an added token, which is found before the text is cut")
    parts, merges = [symbol for token in tokens for symbol in _symbols(engine, token)], []
    while ranks and (at := earliest_merge(parts, ranks)) is not None:
        left, right = parts[at : at + 2]
        merges.append((ranks[left, right], shown(left), shown(right)))
        parts[at : at + 2] = [engine.joined(left, right)]
    text = shown(*tokens) if engine.word_pattern else source  # Offsets may leave a byte-level piece's spaces out.
    if ranks and parts != tokens:
        return Piece(text, [], "a token as it stands, so no merges apply")
    return Piece(text, merges)


def _symbols(engine: Editable, token: str) -> Iterator[str]:
    """What merging starts from."""
    if token in engine.added or token in BYTE_PIECES:
        yield token
        return
    yield from (body := token.removesuffix(engine.end_suffix))
    if body != token:
        yield engine.end_suffix
