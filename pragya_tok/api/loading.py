"""`pragya_tok.load`."""

import os
from collections.abc import Mapping
from pathlib import Path

import tiktoken

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.formats.conversions import from_stock_class
from pragya_tok.formats.rank_files import from_encoding, from_tekken, from_tiktoken, is_tekken, is_tiktoken
from pragya_tok.formats.search import (
    Loaded,
    NeedsStockClassError,
    NoVocabularyError,
    read_folder,
    read_vocabulary_file,
    with_settings,
)
from pragya_tok.formats.stock_config import stock_family
from pragya_tok.formats.vocab_files import MERGES, VOCAB_JSON, VOCAB_TXT, from_vocab_files, has_vocab_files
from pragya_tok.kinds.raw_bytes import RawBytes
from pragya_tok.resources import HUB_FILES
from pragya_tok.runtime.folder.config import read_config
from pragya_tok.runtime.folder.location import Folder, HubOptions, Source, read_source
from pragya_tok.runtime.folder.names import CONFIG
from pragya_tok.runtime.folder.replacing import read_between_saves
from pragya_tok.runtime.settings import Settings
from pragya_tok.runtime.validation import naming_errors

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")
_PICKLE_ADVICE = (
    "it is a pickle, which can run any code and is never opened here. If you trust it, and it holds a "
    "tiktoken.Encoding as nanochat's does, convert it in Python: "
    "pragya_tok.load(pickle.load(open(FILE, 'rb'))).save(OUT)"
)


def load(
    source: Source | tiktoken.Encoding | None = None,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    token: str | bool | None = None,
    cache_dir: Source | None = None,
    local_files_only: bool = False,
    force_download: bool = False,
) -> Tokenizer:
    """Open a vocabulary's file, a folder, a Hub id, a `tiktoken.Encoding` or `"byte"`; with no source, the example.

    `pattern` and `special_tokens` complete a `.tiktoken` file, which holds neither; `pattern` also completes a
    `vocab.json`. For a Hub id, `revision`, `subfolder`, `token`, `cache_dir`, `local_files_only` and
    `force_download` are as in transformers.

    >>> pragya_tok.load("openai-community/gpt2").encode("Hello, world!")
    [15496, 11, 995, 0]
    """
    source, specials = HUB_FILES if source is None else source, special_tokens or {}
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, tiktoken.Encoding):
            raise TypeError(f"Cannot load a {type(source).__name__}. Pass a path, a Hub id or a tiktoken.Encoding.")
        _refuse_completion(pattern, specials)
        with naming_errors(source):
            return Tokenizer(*from_encoding(source))
    if source == "byte":
        _refuse_completion(pattern, specials)
        return Tokenizer(engine := RawBytes(b""), Settings.from_config(engine, {}))
    if (path := Path(source).expanduser()).exists() and not path.is_dir():
        return Tokenizer(
            *read_between_saves(path.parent, lambda: _from_file(Folder(path.parent), path.name, pattern, specials))
        )
    options = HubOptions(revision, subfolder, token, cache_dir, local_files_only, force_download)
    return read_source(source, options, lambda folder: load_folder(folder, source, options, pattern, specials))


def load_folder(
    folder: Folder,
    source: Source,
    options: HubOptions,
    pattern: str | None = None,
    specials: Mapping[str, int] | None = None,
) -> Tokenizer:
    try:
        loaded = read_folder(folder)
    except NeedsStockClassError as error:
        with naming_errors(folder.label):
            loaded = from_stock_class(folder, source, options, error.model)
    except NoVocabularyError:
        if has_vocab_files(folder):
            _refuse_completion(None if MERGES in folder.names else pattern, specials)
            return Tokenizer(*_from_vocab_files(folder, source, options, pattern))
        if others := [name for name in folder.names if name.endswith(("tekken.json", ".tiktoken", ".model", ".pkl"))]:
            return Tokenizer(*_from_file(folder, others[0], pattern, specials or {}))
        raise
    _refuse_completion(pattern, specials)
    return Tokenizer(*loaded)


def _from_vocab_files(folder: Folder, source: Source, options: HubOptions, pattern: str | None) -> Loaded:
    config = read_config(folder)
    with naming_errors(folder.label):
        if stock_family(folder, config) and pattern is None:
            return from_stock_class(folder, source, options)
        return with_settings(folder, CONFIG, from_vocab_files(folder, config, pattern), config)


def _from_file(folder: Folder, name: str, pattern: str | None, specials: Mapping[str, int]) -> Loaded:
    data = folder.read(name)
    with naming_errors(path := folder.path(name)):
        if data.startswith(_PICKLE_STARTS) or path.suffix in (".pkl", ".pickle"):
            raise ValueError(_PICKLE_ADVICE)
        if name in (VOCAB_JSON, MERGES, VOCAB_TXT) and has_vocab_files(folder) and not is_tiktoken(data):
            _refuse_completion(None if MERGES in folder.names else pattern, specials)
            return _from_vocab_files(folder, path.parent, HubOptions(), pattern)
        if is_tiktoken(data):
            return from_tiktoken(folder, name, data, pattern, specials)
        _refuse_completion(pattern, specials)
        return from_tekken(folder, name, data) if is_tekken(data) else read_vocabulary_file(folder, name, data)


def _refuse_completion(pattern: str | None, specials: Mapping[str, int] | None) -> None:
    if pattern is not None or specials:
        raise ValueError(
            "A pattern and special tokens are only for .tiktoken files. To add tokens, run pragya-tok extend."
        )
