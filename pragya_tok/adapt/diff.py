"""`pragya_tok.diff`: how two tokenizers differ, in themselves and on text."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pragya_tok.api.loading import load
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.reading import batched, many_texts
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs
from pragya_tok.kinds.tokenizer_json.entries import cutting_steps
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.validation import Json

GIVEN = "the text given"
MOST_EXAMPLES = 3
_CONTEXT, _EXAMPLE_TOKENS = 2, 12
_MODEL_OPTIONS = ("ignore_merges", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix", "dropout")


@dataclass
class TextChange:
    """What happens to some documents."""

    documents: int = 0
    with_other_ids: int = 0
    with_other_tokens: int = 0  # fewer than that, where a token only has another id
    tokens_before: int = 0
    tokens_after: int = 0
    # Where a few documents first differ: the text of each token there, before and after.
    examples: list[tuple[list[str], list[str]]] = field(default_factory=list)


@dataclass(frozen=True)
class Difference:
    """It is true if there is any. Tokens go by their spelling in the vocabulary."""

    a: Tokenizer
    b: Tokenizer
    added: dict[str, int]
    removed: dict[str, int]
    moved: dict[str, tuple[int, int]]
    settings: dict[str, tuple[str, str]]  # by name: what each tokenizer has
    texts: dict[str, TextChange]  # by a description of the text

    def __bool__(self) -> bool:
        on_text = any(change.with_other_ids for change in self.texts.values())
        return bool(self.added or self.removed or self.moved or self.settings or on_text)


def diff(a: Source | Tokenizer, b: Source | Tokenizer, *, on: Iterable[str] | None = None) -> Difference:
    """Compare two tokenizers, or anything that `load` opens, and what they make of the texts in `on`.

    >>> tok = pragya_tok.load("byte")
    >>> pragya_tok.diff(tok, tok.with_settings(pad="<sep>")).settings
    {'pad token': ('<pad>', '<sep>')}
    """
    old, new = (each if isinstance(each, Tokenizer) else load(each) for each in (a, b))
    return difference(old, new, {} if on is None else {GIVEN: on})


def difference(old: Tokenizer, new: Tokenizer, samples: Mapping[str, Iterable[str]]) -> Difference:
    before, after = old.engine.vocab, new.engine.vocab
    shared = before.keys() & after.keys()
    one, other = (dict(_described(tok, shared)) for tok in (old, new))
    pairs = {name: (one.get(name, "none"), other.get(name, "none")) for name in one | other}
    return Difference(
        old,
        new,
        {token: id for token, id in after.items() if token not in shared},
        {token: id for token, id in before.items() if token not in shared},
        {token: (id, after[token]) for token, id in before.items() if after.get(token, id) != id},
        {name: pair for name, pair in pairs.items() if pair[0] != pair[1]},
        {label: _text_change(old, new, texts) for label, texts in samples.items()},
    )


def _described(tok: Tokenizer, shared: set[str]) -> Iterator[tuple[str, str]]:
    """All that is not the list of tokens. It goes by the export where there is one, so that kinds can be compared."""
    settings, engine = tok.settings, tok.engine
    try:
        yield from _described_export(engine.export(), shared - engine.added.keys())
    except NoExportError:
        yield "model", f"{engine.kind}, {_digest(engine.data.hex())}"
    for role, token in settings.roles.items():
        yield f"{role} token", token
    for name, parts in (("framing", settings.framing.single), ("framing of a pair", settings.framing.pair)):
        names = (engine.tokens.get(source, "TEXT") + f":{kind}" * bool(kind) for source, kind in parts)
        yield name, " ".join(names)
    for name in ("padding_side", "truncation_side", "model_max_length", "split_special_tokens"):
        yield name, str(getattr(settings, name))
    if templates := settings.chat_template:
        yield "chat template", templates if isinstance(templates, str) else json.dumps(templates, sort_keys=True)
    for name in engine.added.keys() & shared:
        flags = [flag for flag, value in engine.added[name].flags().items() if value is True]
        yield f"added token {name}", ", ".join(flags) or "plain"


def _described_export(document: Json, shared: set[str]) -> Iterator[tuple[str, str]]:
    stages = {
        "normalizer": steps_of(document.get("normalizer")),
        "pattern": cutting_steps(document.get("pre_tokenizer")),
        "decoder": steps_of(document.get("decoder")),
    }
    for name, steps in stages.items():
        if steps:
            yield name, " then ".join(_described_step(step, name == "decoder") for step in steps)
    model = document["model"]
    yield "model's options", ", ".join(f"{key} {model[key]}" for key in _MODEL_OPTIONS if model.get(key)) or "none"
    # Only among the tokens that both have: the others' merges and scores come and go with them.
    if "merges" in model:
        skip = len(model.get("continuing_subword_prefix") or "")
        merges = [(a, b) for a, b in merge_pairs(model) if shared.issuperset((a, b, a + b[skip:]))]
        yield "merges", f"{len(merges):,} among shared tokens, {_digest(merges)}"
    elif isinstance(model["vocab"], list):
        yield "scores", _digest(sorted((token, round(score, 4)) for token, score in model["vocab"] if token in shared))


def _described_step(step: Json, decodes: bool) -> str:
    if step["type"] == "Split" and step["behavior"] == "Isolated" and "Regex" in step["pattern"]:
        return str(step["pattern"]["Regex"])
    if step["type"] == "ByteLevel" and (decodes or not step["add_prefix_space"]):
        return "ByteLevel"
    options = (f"{key}={value if len(str(value)) < 99 else _digest(value)}" for key, value in sorted(step.items()))
    return f"{step['type']}({', '.join(option for option in options if not option.startswith('type='))})"


def _digest(value: object) -> str:
    return f"digest {hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]}"


def _text_change(old: Tokenizer, new: Tokenizer, texts: Iterable[str]) -> TextChange:
    change, new_id = TextChange(), np.full(len(old), -1)
    new_id[list(old.engine.tokens)] = [new.engine.vocab.get(token, -1) for token in old.engine.tokens.values()]
    for batch in batched(many_texts(texts)):
        before, after = old.encode_ragged(batch), new.encode_ragged(batch)
        change.documents += len(batch)
        change.tokens_before += len(before.ids)
        change.tokens_after += len(after.ids)
        for one, other in zip(before.rows(), after.rows(), strict=True):
            change.with_other_ids += one.tobytes() != other.tobytes()
            if not np.array_equal(renumbered := new_id[one], other):
                change.with_other_tokens += 1
                if len(change.examples) < MOST_EXAMPLES:
                    size = min(len(one), len(other))
                    start = max(int(np.append(renumbered[:size] != other[:size], True).argmax()) - _CONTEXT, 0)
                    change.examples.append(_example(old, one[start:], new, other[start:]))
    return change


def _example(old: Tokenizer, one: Array, new: Tokenizer, other: Array) -> tuple[list[str], list[str]]:
    """A few tokens of each, which cover about the same text."""
    sides = [[token_bytes(tok, id) for id in ids[:_EXAMPLE_TOKENS].tolist()] for tok, ids in ((old, one), (new, other))]
    size = min(sum(map(len, side)) for side in sides)
    before, after = (
        [
            data.decode(errors="backslashreplace")
            for at, data in enumerate(side)
            if sum(map(len, side[:at])) < max(size, 1)
        ]
        for side in sides
    )
    return before, after


def token_bytes(tok: Tokenizer, id: int) -> bytes:
    """What a token stands for inside a text, which may be part of a character."""
    bytes_of = tok.engine.decoder.token_bytes
    return (bytes_of(id) if bytes_of else None) or tok.engine.tokens[id].encode()
