"""`pragya_tok.train`."""

import logging
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import regex

from pragya_tok.api.tokenizer import SPEAKER_TOKENS, Tokenizer
from pragya_tok.corpus.reading import many_texts
from pragya_tok.formats.llama_cpp_patterns import why_not_in_llama_cpp
from pragya_tok.formats.patterns import DEFAULT_PATTERN, resolve_pattern
from pragya_tok.kernel.cutting.automaton import Automaton, compile_pattern
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.tables import MAX_TOKENS
from pragya_tok.kinds.ranks import RUST, check_pattern
from pragya_tok.kinds.word_bpe.kind import spaced_words, word_automaton
from pragya_tok.kinds.word_bpe.merges import END_OF_WORD
from pragya_tok.resources import HUB_FILES
from pragya_tok.runtime.added_tokens import AddedToken, TokenFinder, any_of
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.settings import FRAMINGS, Settings, default_side
from pragya_tok.runtime.unicode import well_formed
from pragya_tok.runtime.validation import check_token_strings, one_or_many
from pragya_tok.training.builders import BUILDERS, room_for_merges
from pragya_tok.training.counting import Counter, Prepare
from pragya_tok.training.presets import DEFAULT_PIECE_MB, PRESETS, Preset

MAX_PIECE_MB = 512
# SentencePiece splits nothing when it encodes, so a word has to be learned with all the spaces before it.
SENTENCEPIECE_WORDS = r" *[\p{L}\p{M}]+| *\p{N}+| *[^\s\p{L}\p{M}\p{N}]+| +|\s"
WEIGHTS = 0.001, 1000


def train(
    texts: Iterable[str],
    preset: str = "pragya",
    vocab_size: int | None = None,
    pattern: str | None = None,
    special_tokens: Iterable[str] = (),
    speaker_tokens: bool = False,
    *,
    weighted: Iterable[tuple[Iterable[str], float]] = (),
    piece_mb: int = DEFAULT_PIECE_MB,
) -> Tokenizer:
    """Learn a tokenizer from any iterable of documents. The same texts and arguments always give the same one.

    `preset` chooses the kind of vocabulary, its special tokens and its default size. `vocab_size` counts the special
    tokens. `pattern` is a regex, or the name of one, that cuts text into pieces; no token spans two. `special_tokens`
    follow the preset's own, and `speaker_tokens` adds `[SELF]` and `[OTHER]`. `weighted` is further documents, as pairs
    of texts and a weight: how many times they count. `piece_mb` caps the distinct pieces, and with them the memory.

    >>> tok = pragya_tok.train(english, "chat", vocab_size=50_000, weighted=[(hindi, 5)])
    >>> tok.save("my-tokenizer")
    """
    groups = _whole_weights([(texts, 1), *weighted])
    if preset not in PRESETS:
        raise ValueError(f"{preset!r} is not a preset. Use one of: {', '.join(PRESETS)}.")
    chosen = PRESETS[preset]
    size = chosen.size if vocab_size is None else vocab_size
    specials = _specials(chosen, special_tokens, speaker_tokens)
    if size > MAX_TOKENS or not 0 < piece_mb <= MAX_PIECE_MB:
        raise ValueError(f"The limits are {MAX_TOKENS:,} tokens, and 1 to {MAX_PIECE_MB} MB of pieces.")
    room_for_merges(size, 1 if chosen.kind == "word-bpe" else 256, specials)
    if pattern is not None and chosen.kind in ("word-bpe", "sentencepiece"):
        raise ValueError(f"The {preset} preset has no pattern. Leave it out, or choose another preset.")
    pattern = SENTENCEPIECE_WORDS if chosen.kind == "sentencepiece" else resolve_pattern(pattern or DEFAULT_PATTERN)

    automaton, prepare = _splitting(chosen, pattern)
    if chosen.kind != "sentencepiece":
        _say_if_not_in_llama_cpp(chosen, pattern)
    # SentencePiece takes about twice the memory for the same pieces.
    budget = (piece_mb << 20) // (2 if chosen.kind == "sentencepiece" else 1)
    remove = _remover([*specials, END_OF_WORD] if chosen.kind == "word-bpe" else specials)
    pieces = Counter(automaton, budget).count_all(groups, lambda batch: prepare(remove(batch)))
    if not len(pieces.counts):
        raise ValueError("There is no text to train on.")
    engine = BUILDERS[chosen.kind](pieces, size, specials, pattern)
    if engine.size < size:
        warnings.warn(f"The text fills only {engine.size:,} of the {size:,} ids, so that is the size.", stacklevel=2)

    template = chosen.template and (HUB_FILES / "chat_templates" / chosen.template).read_text("utf-8")
    settings = Settings.from_config(engine, chosen.config | {"chat_template": template})
    settings = settings.framed(engine, *FRAMINGS[chosen.framing])
    return Tokenizer(
        engine, replace(settings, writes_meta=chosen.writes_meta, padding_side=default_side(settings.framing))
    )


def _whole_weights(groups: list[tuple[Iterable[str], float]]) -> list[tuple[Iterable[str], int]]:
    """Counts are whole numbers, so weights such as 1 and 0.5 become 2 and 1."""
    if wrong := [weight for _, weight in groups if not WEIGHTS[0] <= weight <= WEIGHTS[1]]:
        raise ValueError(f"A weight cannot be {wrong[0]}. Give one from {WEIGHTS[0]} to {WEIGHTS[1]}.")
    thousandths = [round(1000 * weight) for _, weight in groups]
    unit = math.gcd(*thousandths)
    return [(many_texts(texts), count // unit) for (texts, _), count in zip(groups, thousandths, strict=True)]


def _say_if_not_in_llama_cpp(preset: Preset, pattern: str) -> None:
    """It is said before the work, as a model that has been trained with this vocabulary can never change it."""
    reason = "it has no word BPE" if preset.kind == "word-bpe" else why_not_in_llama_cpp(pattern)
    if reason:
        message = "llama.cpp and Ollama will not give this tokenizer's ids, as %s. The defaults run there."
        logging.getLogger("pragya_tok").warning(message, reason)


def _specials(preset: Preset, given: Iterable[str], speaker_tokens: bool) -> list[str]:
    extra = one_or_many(given)
    check_token_strings(extra)
    for token in extra:
        if len(token.encode()) == 1 or len(from_printable(token) or b"") == 1 or token == END_OF_WORD:
            raise ValueError(f"{token!r} cannot be a special token: it is one of the alphabet's symbols.")
    return list(dict.fromkeys([*preset.specials, *(SPEAKER_TOKENS if speaker_tokens else ()), *extra]))


def _remover(specials: Sequence[str]) -> Prepare:
    """Special strings split a text, so that no merge is learned from one or across one."""
    finder, pattern = TokenFinder(AddedToken(token, 0) for token in specials), any_of(specials)
    return lambda texts: [
        part for text in texts for part in (pattern.split(text) if finder.occurs_in(text) else [text])
    ]


def _splitting(preset: Preset, pattern: str) -> tuple[Automaton, Prepare]:
    if preset.kind == "word-bpe":
        return word_automaton(), lambda texts: list(map(spaced_words, texts))
    check_pattern(pattern)
    lossy = ValueError(r"The pattern does not match every character, so text would be lost. End it with |[\s\S].")
    try:
        automaton = compile_pattern(pattern, RUST)
    except UnsupportedError:

        def pieces_of(texts: Sequence[str]) -> list[str]:
            texts = list(map(well_formed, texts))
            pieces = [match[0] for text in texts for match in regex.finditer(pattern, text)]
            if sum(map(len, pieces)) < sum(map(len, texts)):
                raise lossy
            if "" in pieces:
                raise ValueError("The pattern matches empty text, which tiktoken cannot encode. Use + in place of *.")
            return pieces

        return compile_pattern(r"[\s\S]+", RUST), pieces_of
    if not automaton.covers_all_text:
        raise lossy
    return automaton, lambda texts: texts
