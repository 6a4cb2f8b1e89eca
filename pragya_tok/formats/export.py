"""The `tokenizer.json` that goes into a folder, checked against the vocabulary that it stands for."""

import json
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.probes import PROBES
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.names import EXPORT
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.post_processor import with_framing
from pragya_tok.runtime.tokenizers_versions import encode_ids, library_of
from pragya_tok.runtime.validation import library_errors

# Why an engine's export is inexact, or None. A trainer saves the same tokenizer with every checkpoint.
_VERDICTS: WeakKeyDictionary[Engine, str | None] = WeakKeyDictionary()


def exact_export(engine: Kind, framing: Framing) -> str:
    """Raises `NoExportError` unless the ids are the same on every vocabulary entry and on the probes."""
    document = engine.export()
    if framing != engine.stated_framing():
        document = with_framing(document, framing, engine.tokens)
    text = json.dumps(document, ensure_ascii=False)
    if engine.file_name != EXPORT and engine not in _VERDICTS:
        _VERDICTS[engine] = disagreement(engine, text)
    if reason := _VERDICTS.get(engine):
        raise NoExportError(reason)
    return text


def disagreement(engine: Engine, export: str) -> str | None:
    """The first way in which an export differs from the vocabulary."""
    texts = check_texts(engine)
    try:
        with library_errors("tokenizers fails on it"):
            library = library_of(export)
            theirs = encode_ids(library, texts)
    except ValueError as error:
        return str(error)
    for token in engine.added.values():
        if token.content not in engine.aliases and library.token_to_id(token.content) != token.id:
            return f"it gives {token.content!r} the id {library.token_to_id(token.content)}, not {token.id}"
    if (count := len(library.get_vocab())) != len(engine.vocab) - len(engine.aliases):
        return f"it has {count:,} tokens, not {len(engine.vocab) - len(engine.aliases):,}"
    ids, offsets = (array.tolist() for array in engine.encode(texts))
    for text, encoding, start, end in zip(texts, theirs, offsets, offsets[1:], strict=False):
        if encoding.ids != ids[start:end]:
            return f"it encodes {text!r:.60} as {encoding.ids!s:.60}, not {ids[start:end]!s:.60}"
    return None


def check_texts(engine: Engine) -> list[str]:
    """The probes and every entry's text, alone and in runs, less any that spell a special token."""
    entries = [engine.decoder.decode([id], frozenset()) for id in engine.tokens]
    runs = [separator.join(entries[at : at + 16]) for separator in ("", " ") for at in range(0, len(entries), 128)]
    runs += [f"a{' ' * count}b" for count in range(2, 40)]  # Llama's runs of spaces all have one score.
    # After an added token, an entry starts a new stretch of text that no prefix protects.
    if ordinary := engine.added.keys() - engine.specials:
        runs += [min(ordinary) + entry for entry in (*entries, *engine.tokens.values())]
    specials = engine.finder(frozenset(engine.added.keys() - engine.specials))
    return encodable(engine, [text for text in (*PROBES, *entries, *runs) if not specials.occurs_in(text)])


def encodable(engine: Engine, texts: Sequence[str]) -> list[str]:
    """The texts, less the probes that this vocabulary refuses."""
    refused: set[str] = set()
    for probe in PROBES:
        try:
            engine.encode_one(probe)
        except ValueError:
            refused.add(probe)
    return [text for text in texts if text not in refused]
