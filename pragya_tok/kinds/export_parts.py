"""The parts of a `tokenizer.json` that several kinds of vocabulary share."""

from collections.abc import Iterable, Iterator, Mapping

from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.validation import Json


def document(engine: Engine, model: Json, **stages: Json) -> Json:
    if len(engine.vocab) - len(engine.aliases) < len(engine.tokens):
        twice = next(token for id, token in engine.tokens.items() if engine.vocab[token] != id)
        raise NoExportError(f"two tokens are spelled {twice!r}")
    return assemble(engine.exported_added(), model, **stages)


def assemble(tokens: Iterable[AddedToken], model: Json, **stages: Json) -> Json:
    empty = dict.fromkeys(["truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder"])
    added = [{"id": token.id, **token.flags()} for token in tokens]
    return {"version": "1.0", **empty, "added_tokens": added, **stages, "model": model}


def bpe(vocab: Mapping[str, int], merges: Iterable[Iterable[str]], **options: object) -> Json:
    # Added tokens stand in the model too: `tokenizers` would otherwise renumber them to close any gap.
    ordered = dict(sorted(vocab.items(), key=lambda item: item[1]))
    return {"type": "BPE", **options, "vocab": ordered, "merges": [list(merge) for merge in merges]}


def every_split(tokens: Iterable[str], known: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each way to make each token from two known ones: the merges of a vocabulary that only ranks its tokens."""
    parts = set(known)
    lengths = sorted(set(map(len, parts)))
    for token in tokens:
        for at in lengths:
            if at >= len(token):
                break
            if token[:at] in parts and token[at:] in parts:
                yield token[:at], token[at:]


def byte_level(use_regex: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}


def split(pattern: str, drops_gaps: bool = False) -> Json:
    behavior = "Removed" if drops_gaps else "Isolated"
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": drops_gaps}


def split_into_bytes(pattern: str, drops_gaps: bool = False) -> Json:
    return {"type": "Sequence", "pretokenizers": [split(pattern, drops_gaps), byte_level()]}


def replace(content: str, **pattern: str) -> Json:
    return {"type": "Replace", "pattern": pattern, "content": content}
