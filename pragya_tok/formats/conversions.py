"""Conversions that someone else made, checked against the files that they were made from."""

import logging
from contextlib import suppress
from dataclasses import replace

from pragya_tok.formats.vocab_files import MERGES, VOCAB_JSON, VOCAB_TXT, read_merges, read_vocab
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.probes import EVERYDAY_PROBES
from pragya_tok.kinds.sentence_piece.engine import SPACE
from pragya_tok.kinds.sentence_piece.kind import SentencePiece
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.folder.config import with_plain_tokens
from pragya_tok.runtime.folder.location import Folder, HubOptions, Source
from pragya_tok.runtime.folder.names import EXPORT
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.settings import Settings
from pragya_tok.runtime.validation import parse_json

_COPIED = (
    *("model_max_length", "padding_side", "truncation_side"),
    *("model_input_names", "clean_up_tokenization_spaces", "chat_template"),
)
_MODEL_NAMES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "sentencepiece.model", "spm.model")
# Some classes, such as ALBERT's, take these steps before the SentencePiece model sees a text.
_STEPS_OF_A_CLASS = {"Lowercase", "StripAccents"}


def from_stock_class(
    folder: Folder, source: Source, options: HubOptions, model: SentencePiece | None = None
) -> tuple[Kind, Settings]:
    """For a folder with no `tokenizer.json` whose class, such as T5's, gives the ids. `model` is any `.model`."""
    from transformers import AutoTokenizer

    try:
        stock = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **options.given())
        converted = TokenizerJson(stock.backend_tokenizer.to_str().encode())
    except Exception as error:  # Each class fails in its own way.
        cause = " ".join(str(error).split())
        raise ValueError(f"it has no {EXPORT}, and transformers cannot make one ({cause})") from None
    engine: Kind = converted
    if model is None:
        _check_vocab_files(folder, converted)
    elif difference := model_difference(converted, model):
        if _prepares_text(converted):
            raise ValueError(f"transformers' conversion of its SentencePiece model is wrong: {difference}")
        new = [token for token in converted.added.values() if token.content not in model.vocab]
        engine = model.renumbered(converted.vocab, new)
    config = with_plain_tokens(stock.special_tokens_map) | {key: getattr(stock, key) for key in _COPIED}
    return engine, replace(Settings.from_config(engine, config), framing=converted.stated_framing())


def warn_of_another_model(folder: Folder, converted: TokenizerJson) -> None:
    """`tokenizer.json` wins over a `.model` beside it, because every stock tool reads that one."""
    for name in (name for name in _MODEL_NAMES if name in folder.names):
        with suppress(ValueError):  # It may be a rank file, or not checked out.
            if difference := model_difference(converted, SentencePiece(folder.read(name))):
                message = "%s differs from the %s beside it: %s. To use that one, load the file itself."
                logging.getLogger("pragya_tok").warning(message, EXPORT, name, difference)


def model_difference(converted: TokenizerJson, model: SentencePiece) -> str | None:
    """The first everyday text that the two cut into different pieces. Their ids may be numbered differently."""
    for text in EVERYDAY_PROBES:
        prepared = converted.library.normalizer.normalize_str(text) if _prepares_text(converted) else text
        expected = [model.tokens[id] for id in model.encode_one(prepared.replace(SPACE, " "))]
        found = [converted.tokens[id] for id in converted.encode_one(text)]
        if found != expected:
            return f"it cuts {text!r:.40} into {found!s:.70}, not {expected!s:.70}"
    return None


def _prepares_text(converted: TokenizerJson) -> bool:
    return any(step.get("type") in _STEPS_OF_A_CLASS for step in steps_of(converted.stages["normalizer"]))


def _check_vocab_files(folder: Folder, converted: TokenizerJson) -> None:
    name = VOCAB_JSON if MERGES in folder.names else VOCAB_TXT
    for token, id in read_vocab(folder, name).items():
        if converted.vocab.get(token) != id:
            raise ValueError(f"{name} gives {token!r} the id {id}, but transformers' conversion does not")
    model = parse_json(converted.data)["model"]
    if name == VOCAB_JSON and merge_pairs({"merges": [], **model}) != merge_pairs({"merges": read_merges(folder)}):
        raise ValueError(f"transformers' conversion does not have the merges of {MERGES}")
