"""`pragya_tok.extend`: a folder with a larger vocabulary and, if it holds a model, larger embeddings."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pragya_tok.adapt.diff import GIVEN, Difference, difference
from pragya_tok.adapt.english import english
from pragya_tok.adapt.growing import IS_SPLIT, grown
from pragya_tok.adapt.model_folder import is_same_folder, rewriting
from pragya_tok.adapt.patterns import cost_of_cuts, with_pattern
from pragya_tok.adapt.resizing import Rows
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.held_out import HoldingOut
from pragya_tok.corpus.reading import many_texts
from pragya_tok.kernel.tables import MAX_TOKENS
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.validation import one_or_many

logger = logging.getLogger("pragya_tok")

_MOST_LISTED = 12


@dataclass(frozen=True)
class Extended:
    tokenizer: Tokenizer
    ids: dict[str, int]  # of each special and listed token
    refused: dict[str, str]  # the listed tokens that could not be added, and why
    steps: int  # how many more ids went to the steps towards listed tokens
    tensors: list[str]  # the names of those that grew
    difference: Difference


def extend(
    source: Source,
    out: Source,
    *,
    learn: Iterable[str] | None = None,
    add: int | None = None,
    tokens: Iterable[str] = (),
    special: Iterable[str] = (),
    pattern: str | None = None,
    on: Iterable[str] | None = None,
    code: bool = True,
    force: bool = False,
) -> Extended:
    """Write `source` to the folder `out` with more tokens, and with its model grown to match. Every old id stays.

    `add` tokens are learned from the texts in `learn`. `tokens` are ordinary ones to add, with any leading space, and
    `special` are special ones. `pattern` replaces the regex that cuts text into words; "keep-marks" is the model's own,
    changed to keep combining marks with their letters. The result is measured `on` some other texts, or else on a part
    of `learn` that is held out. `code` and `force` are as for the command.

    >>> result = pragya_tok.extend("byte", "greeting", tokens=["hey"])
    >>> result.ids, result.steps
    ({'hey': 261}, 1)
    """
    out, tokens, special = Path(out).expanduser(), one_or_many(tokens), one_or_many(special)
    if (learn is None) != (add is None) or not 0 < (1 if add is None else add) <= MAX_TOKENS:
        raise ValueError(f"Give --learn with the text to learn from, and --add with 1 to {MAX_TOKENS:,} tokens to add.")
    if not (special or tokens or add or pattern):
        raise ValueError("There is nothing to add: give --learn, --token, --tokens-from or --special.")
    if add and is_same_folder(source, out):
        raise ValueError("Cannot learn in place: a second run would add as many again. Name a new folder for OUT.")

    with rewriting(source, out, force) as rewrite:
        old = rewrite.old
        start = Tokenizer(with_pattern(old.engine.editable(), pattern), old.settings) if pattern else old
        new, ids, refused = grown(start, special, tokens)
        if refused:
            if not (ids or add):
                raise ValueError(_refusal(new, refused))
            logger.warning("%s", _refusal(new, refused))
        steps = len(set(range(len(old), len(new))) - set(ids.values()))
        samples: dict[str, Iterable[str]] = {} if on is None else {GIVEN: many_texts(on)}
        if learn is not None and add:
            texts = HoldingOut(learn, holds=on is None)
            new = _learned(new, texts, add)
            samples = samples or dict(texts.sample())
        change = difference(old, new, {**samples, **english()})
        tensors = rewrite.write(new, code, _rows(old, new))
    return Extended(new, ids, refused, steps, tensors, change)


def _learned(tok: Tokenizer, texts: HoldingOut, wanted: int) -> Tokenizer:
    from pragya_tok.adapt.learning import learned_entries  # It imports Numba.

    engine = tok.engine.editable()
    if engine.model_type != "BPE":
        raise ValueError(f"Only BPE can go on learning, and this is {engine.model_type}. Give --tokens-from a list.")
    if not (entries := learned_entries(engine, texts, wanted)):
        raise ValueError("There is nothing to learn: the text is empty, or each of its words is one token already.")
    new = Tokenizer(engine.with_entries(entries), tok.settings)
    if len(new) - len(tok) < wanted:
        logger.warning("The text gives only %s of the %s tokens.", f"{len(new) - len(tok):,}", f"{wanted:,}")
    if cost := cost_of_cuts(engine, texts.held + texts.first):
        logger.warning("%s", cost)
    return new


def _refusal(tok: Tokenizer, refused: dict[str, str]) -> str:
    lines = []
    for reason in dict.fromkeys(refused.values()):
        texts = [text for text in refused if refused[text] == reason]
        more = f" and {len(texts) - _MOST_LISTED:,} more" * (len(texts) > _MOST_LISTED)
        lines.append(f"These cannot be added, as {reason}: {', '.join(map(repr, texts[:_MOST_LISTED]))}{more}.")
        if reason == IS_SPLIT:
            lines.append(cost_of_cuts(tok.engine.editable(), texts) or "Add their parts instead.")
    return "\n".join(lines)


def _rows(old: Tokenizer, new: Tokenizer) -> Rows | None:
    """A new token starts as the mean of the tokens that used to spell it; a special one, as that of all tokens."""
    if len(new) == len(old):
        return None
    engine, tokens = old.engine.editable(), new.engine.tokens
    spelled = {id: engine.parts(tokens[id]) for id in range(len(old), len(new)) if tokens[id] not in new.engine.added}
    origins = {id: [engine.vocab[part] for part in parts if part in engine.vocab] for id, parts in spelled.items()}
    return Rows(range(len(old)), [origins.get(id, []) for id in range(len(old), len(new))], keeps_padding=True)
