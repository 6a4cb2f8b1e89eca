"""`pragya_tok.load`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pragya_tok.core.tokenizer import Tokenizer
from pragya_tok.engines.base import Engine
from pragya_tok.engines.ranks import RankEngine
from pragya_tok.engines.raw_bytes import ByteEngine
from pragya_tok.engines.sentence_piece import SentencePieceEngine
from pragya_tok.engines.tokenizer_json import JsonEngine
from pragya_tok.engines.word_bpe import WordBpeEngine
from pragya_tok.folder.location import Folder, HubOptions, Source, open_folder, read_file
from pragya_tok.folder.reading import (
    Loaded,
    NeedsStockClassError,
    NoVocabularyError,
    blaming,
    read_folder,
    read_vocabulary_file,
)
from pragya_tok.folder.settings import Settings
from pragya_tok.resources import HUB_FILES
from pragya_tok.sources.rank_formats import from_encoding, from_tekken, from_tiktoken, is_tekken, is_tiktoken
from pragya_tok.sources.stock import from_stock_class

# In order of precedence within a folder.
KINDS: tuple[type[Engine], ...] = (RankEngine, WordBpeEngine, JsonEngine, SentencePieceEngine, ByteEngine)
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")
_PICKLE_ADVICE = (
    "it is a pickle, which can run any code and is never opened here. If you trust it, and it holds a "
    "tiktoken.Encoding as nanochat's does, convert it in Python: "
    "pragya_tok.load(pickle.load(open(FILE, 'rb'))).save(OUT)"
)


def load(
    source: Any = None,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    **hub_options: Any,
) -> Tokenizer:
    """Open a vocabulary's file, a folder, a Hub id, a `tiktoken.Encoding` or `"byte"`; with no source, the example.

    `pattern` and `special_tokens` complete a `.tiktoken` file, which holds neither. A Hub id takes `revision`,
    `subfolder`, `token`, `cache_dir`, `local_files_only` and `force_download`.
    """
    options, source = HubOptions(**hub_options), HUB_FILES if source is None else source
    is_path = isinstance(source, str | os.PathLike)
    path = Path(source).expanduser() if is_path and source != "byte" else None
    if path and path.exists() and not path.is_dir():
        return Tokenizer(*_from_file(path, pattern, special_tokens or {}))
    if path:
        return load_folder(open_folder(source, options), source, options, pattern, special_tokens)
    _refuse_completion(pattern, special_tokens)
    if is_path:
        engine = ByteEngine()
        return Tokenizer(engine, Settings.from_config(engine, {}))
    if not hasattr(source, "_mergeable_ranks"):
        raise TypeError(f"Cannot load a {type(source).__name__}. Pass a path, a Hub id or a tiktoken.Encoding.")
    with blaming(source):
        return Tokenizer(*from_encoding(source))


def load_folder(
    folder: Folder,
    source: Source,
    options: HubOptions,
    pattern: str | None = None,
    specials: Mapping[str, int] | None = None,
) -> Tokenizer:
    try:
        loaded = read_folder(folder, KINDS)
    except NoVocabularyError as error:
        if isinstance(error, NeedsStockClassError) or {"vocab.txt", "merges.txt"} & set(folder.names):
            with blaming(folder.label):
                loaded = from_stock_class(source, options)
        elif others := [name for name in folder.names if name.endswith(("tekken.json", ".tiktoken", ".model", ".pkl"))]:
            return Tokenizer(*_from_file(folder.path(others[0]), pattern, specials or {}))
        else:
            raise
    _refuse_completion(pattern, specials)
    return Tokenizer(*loaded)


def _from_file(path: Path, pattern: str | None, specials: Mapping[str, int]) -> Loaded:
    data = read_file(path)
    with blaming(path):
        if data.startswith(_PICKLE_STARTS) or path.suffix in (".pkl", ".pickle"):
            raise ValueError(_PICKLE_ADVICE)
        if is_tiktoken(data):
            return from_tiktoken(path.stem, data, pattern, specials)
        _refuse_completion(pattern, specials)
        return from_tekken(data) if is_tekken(data) else read_vocabulary_file(path, KINDS, data)


def _refuse_completion(pattern: str | None, specials: Mapping[str, int] | None) -> None:
    if pattern is not None or specials:
        raise ValueError(
            "A pattern and special tokens are only for .tiktoken files. To add tokens, run pragya-tok extend."
        )
