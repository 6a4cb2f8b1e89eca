"""`pragya_tok.load_or_train`: what a training script needs at start-up."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from pragya_tok.adapt.growing import grown
from pragya_tok.api.loading import load
from pragya_tok.api.tokenizer import SPEAKER_TOKENS, Tokenizer
from pragya_tok.corpus.options import Reading
from pragya_tok.formats.search import NoVocabularyError
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.folder.names import CONFIG

logger = logging.getLogger("pragya_tok")


def load_or_train(
    path: Source,
    *,
    hub_model: str | None = None,
    files: Source | Iterable[Source] = (),
    speaker_tokens: bool = False,
    vocab_size: int | None = None,
    field: str | None = None,
    train_if_unavailable: bool = False,
) -> Tokenizer:
    """The tokenizer at `path`; else `hub_model`'s, or the `dialogue` preset trained on `files`, saved there.

    `speaker_tokens` asks for `[SELF]` and `[OTHER]`, so size the model's embeddings by `len(tok)`. A Hub model that
    cannot be fetched is an error, unless `train_if_unavailable` is set. Processes that call this at once take turns.
    `vocab_size` and `field`, the key or column that holds the text, count only for training.

    >>> tok = pragya_tok.load_or_train("run/tokenizer", files=["dialogues.jsonl"], speaker_tokens=True)
    """
    folder = Path(path).expanduser().resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists() and not os.access(folder.parent, os.W_OK) and (saved := _saved(folder, speaker_tokens)):
        return saved
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if saved := _saved(folder, speaker_tokens):
            return saved
        tok = _from_hub(hub_model, speaker_tokens, train_if_unavailable and bool(files)) if hub_model else None
        if tok is None:
            if not files:
                raise ValueError(f"There is no tokenizer at {path}. Give hub_model, or files to train one on.")
            from pragya_tok.corpus.joining import texts_in
            from pragya_tok.training.train import train

            tok = train(texts_in(files, Reading(field)), "dialogue", vocab_size, speaker_tokens=speaker_tokens)
        tok.save(folder)
        return load(folder)


def _saved(folder: Path, needs_speakers: bool) -> Tokenizer | None:
    try:
        tok = load(folder) if folder.exists() else None
    except NoVocabularyError:
        if folder.is_file() or (folder / CONFIG).exists():
            raise
        return None
    if tok and needs_speakers and not tok.engine.added.keys() >= set(SPEAKER_TOKENS):
        raise ValueError(
            f"The tokenizer at {folder} has no [SELF] and [OTHER]. Use another path, or run pragya-tok extend."
        )
    return tok


def _from_hub(name: str, needs_speakers: bool, may_train: bool) -> Tokenizer | None:
    try:
        tok = load(name)
    except OSError as error:
        if not may_train:
            raise OSError(
                f"{error} Pass files and train_if_unavailable=True to train a tokenizer in its place."
            ) from None
        logger.warning("Training a tokenizer, as %s cannot be fetched: %s", name, error)
        return None
    return grown(tok, specials=SPEAKER_TOKENS).tokenizer if needs_speakers else tok
