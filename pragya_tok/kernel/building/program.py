"""A whole program, from a recipe."""

from collections.abc import Sequence

import numpy as np

from pragya_tok.kernel import tables
from pragya_tok.kernel.building.characters import CharacterMap, character_map
from pragya_tok.kernel.building.cutter import cutter_of
from pragya_tok.kernel.building.models import bigrams_of, model_tables
from pragya_tok.kernel.building.packing import hashed, pack, padded, trie_of
from pragya_tok.kernel.building.safe_cuts import safe_cuts
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.machine import Machine
from pragya_tok.kernel.recipe import (
    Append,
    Bpe,
    Collapse,
    FindTokens,
    Normalize,
    Prepend,
    Recipe,
    Replace,
    Split,
    Strip,
    TextStep,
)
from pragya_tok.kernel.tables import Program, Step, Texts, Tokens

LONGEST_TOKEN = 2_000


def build_program(machine: Machine, recipe: Recipe, added: Sequence[str], decoded: Sequence[bytes]) -> Program:
    """`added` gives the added tokens their numbers, and `decoded` is each id's text."""
    given = [step for step in recipe.steps if not isinstance(step, FindTokens) or step.tokens]
    steps = [character_map(step) if isinstance(step, Normalize | Replace) else step for step in given]
    early = next((place for place, step in enumerate(steps) if not isinstance(step, FindTokens)), len(steps))
    bpe = recipe.model if isinstance(recipe.model, Bpe) else None
    numbers = {token: number for number, token in enumerate(added)}
    built = [_step(machine, step, numbers) for step in steps]
    cuts = safe_cuts(steps[early:], bpe)
    if bpe and bpe.alphabet and not bpe.whole_pieces and (bpe.byte_ids or not bpe.fuses_unknowns):
        left, right = bigrams_of([token.decode() for token in bpe.tokens])
        bigrams = np.zeros(1 << tables.BIGRAM_BITS, np.uint8)
        bigrams[hashed(left << 21 | right, tables.BIGRAM_BITS)] = True
        built.append(Step(kind=tables.SEPARATE, bigrams=bigrams))
    edge_flags = 0
    for step in steps:
        edge_flags |= step.needs if isinstance(step, Prepend) else 0
        edge_flags |= step.left * tables.STARTS | step.right * tables.ENDS if isinstance(step, Strip) else 0
    data, starts = pack(decoded)
    return Program(
        steps=built,
        early=early,
        model=model_tables(machine, recipe.model),
        cutter=cutter_of(cuts),
        reach=max((step.tokens.longest for step in built[:early]), default=0),
        edge_flags=edge_flags,
        cuts_end_words=cuts.end_words,
        has_sentencepiece_rules=recipe.has_sentencepiece_rules,
        trimming=recipe.trimming,
        id_bytes=2 if len(recipe.model.ids) < 1 << 16 else 3,
        texts=Texts(data=data, starts=starts),
    )


def _step(machine: Machine, step: TextStep | CharacterMap, numbers: dict[str, int]) -> Step:
    if isinstance(step, Prepend | Append | Collapse) and not 0 < len(step.text.encode()) <= 8:
        raise UnsupportedError(f"it writes {step.text!r} into its texts")
    match step:
        case CharacterMap():
            return Step(kind=tables.MAP, characters=step.table())
        case Strip(left, right, character):
            return Step(
                kind=tables.STRIP, options=left * tables.LEFT | right * tables.RIGHT, point=ord(character or "\0")
            )
        case Collapse(text, stands_first):
            return Step(kind=tables.COLLAPSE, text=padded(text.encode()), options=stands_first * tables.LEFT)
        case Prepend(text, needs, unless_present, has_width):
            options = needs | unless_present * tables.UNLESS_PRESENT | (not has_width) * tables.HAS_NO_WIDTH
            return Step(kind=tables.PREPEND, text=padded(text.encode()), options=options)
        case Append(text):
            return Step(kind=tables.APPEND, text=padded(text.encode()))
        case Split(automaton, keeps_matches, keeps_gaps):
            splitter = dict(
                zip(("classes", "pair_rows", "following", "edge_flags", "states"), automaton.splitter, strict=True)
            )
            options = keeps_matches * tables.KEEPS_MATCHES | keeps_gaps * tables.KEEPS_GAPS
            return Step(kind=tables.SPLIT, options=options, **splitter)
        case FindTokens():
            return Step(kind=tables.TOKENS, tokens=_tokens(machine, step, numbers))
    raise TypeError(step)


def _tokens(machine: Machine, step: FindTokens, numbers: dict[str, int]) -> Tokens:
    spellings, tokens = [text.encode() for text in step.tokens], step.tokens.values()
    shortest, longest = min(map(len, spellings)), max(map(len, spellings))
    if longest > LONGEST_TOKEN or not shortest:
        raise UnsupportedError(f"an added token is empty once normalised, or longer than {LONGEST_TOKEN:,} bytes")
    # Tokens with the same first byte are one of eight groups.
    groups = {first: 1 << place % 8 for place, first in enumerate(sorted({data[0] for data in spellings}))}
    nibbles = np.zeros((4, 16), np.uint8)
    for data in {data[:2] for data in spellings}:
        second = (data[1] & 15, data[1] >> 4) if len(data) > 1 else (slice(None), slice(None))
        for row, column in enumerate([data[0] & 15, data[0] >> 4, *second]):
            nibbles[row, column] |= groups[data[0]]
    head = min(shortest, 7)
    heads = np.zeros(1 << tables.HEAD_BITS, np.uint8)
    heads[hashed(np.array([int.from_bytes(data[:head], "little") for data in spellings]), tables.HEAD_BITS)] = True
    return Tokens(
        trie=trie_of(machine, {text: index for index, text in enumerate(step.tokens)}),
        ids=[token.id for token in tokens],
        flags=[
            t.lstrip * tables.LSTRIP | t.rstrip * tables.RSTRIP | t.single_word * tables.SINGLE_WORD for t in tokens
        ],
        numbers=[numbers.get(token.content, len(numbers)) for token in tokens],
        longest=longest,
        inner_flags=0 if step.are_words else tables.CONTINUES,
        nibbles=nibbles,
        heads=heads,
        head_mask=(1 << 8 * head) - 1,
    )
