"""`pragya_tok.train`."""

import logging
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import regex

from pragya_tok.api.tokenizer import SPEAKER_TOKENS, Tokenizer
from pragya_tok.corpus.reading import batched, many_texts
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
from pragya_tok.training.counting import Counter
from pragya_tok.training.presets import DEFAULT_PIECE_MB, PRESETS, Preset

MAX_PIECE_MB = 512
# SentencePiece splits nothing when it encodes, so a word has to be learned with all the spaces before it.
SENTENCEPIECE_WORDS = r" *[\p{L}\p{M}]+| *\p{N}+| *[^\s\p{L}\p{M}\p{N}]+| +|\s"
Prepare = Callable[[Sequence[str]], Sequence[str]]


def train(
    texts: Iterable[str],
    preset: str = "pragya",
    vocab_size: int | None = None,
    pattern: str | None = None,
    special_tokens: Iterable[str] = (),
    speaker_tokens: bool = False,
    *,
    piece_mb: int = DEFAULT_PIECE_MB,
) -> Tokenizer:
    """Learn a tokenizer from any iterable of documents. The same texts and arguments always give the same one.

    `vocab_size` counts the special tokens. `piece_mb` caps the distinct pieces that are kept, and with them the memory.
    """
    texts = many_texts(texts)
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
    pieces = Counter(automaton, budget).count_all(batched(texts), lambda batch: prepare(remove(batch)))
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
