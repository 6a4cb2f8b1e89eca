"""`pragya_tok.prune`: a folder with a smaller vocabulary and, if it holds a model, smaller embeddings."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pragya_tok.adapt.diff import Difference, difference
from pragya_tok.adapt.english import english
from pragya_tok.adapt.model_folder import is_same_folder, rewriting
from pragya_tok.adapt.pruning import kept_ids
from pragya_tok.adapt.resizing import Rows
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.held_out import HoldingOut
from pragya_tok.runtime.folder.location import Source

ID_MAP = "old_to_new_ids.json"


@dataclass(frozen=True)
class Pruned:
    tokenizer: Tokenizer
    new_ids: dict[int, int]  # by old id, for the tokens that stay
    tensors: list[str]  # the names of those that shrank
    difference: Difference


def prune(
    source: Source, out: Source, *, on: Iterable[str], vocab_size: int, code: bool = True, force: bool = False
) -> Pruned:
    """Write `source` to the folder `out` with only the `vocab_size` tokens that the texts in `on` need most.

    Whatever could be spelled before still can. The tokens get new ids, in the same order, and the model's embeddings,
    output head and configs are rewritten to match. `code` and `force` are as for the command.

    >>> result = pragya_tok.prune("openai-community/gpt2", "small", on=["Hello, world!"], vocab_size=1000)
    >>> len(result.tokenizer), result.new_ids[50256]
    (1000, 999)
    """
    out, texts = Path(out).expanduser(), HoldingOut(on)
    if is_same_folder(source, out):
        raise ValueError("Cannot prune in place: the other tokens' weights would be lost. Name a new folder for OUT.")
    with rewriting(source, out, force) as rewrite:
        old, engine = rewrite.old, rewrite.old.engine.editable()
        if vocab_size >= len(engine.tokens):
            raise ValueError(
                f"There is nothing to prune: the vocabulary has {len(engine.tokens):,} tokens. Ask for fewer."
            )
        named = rewrite.ids_in_configs()
        if unknown := named - engine.tokens.keys():
            raise ValueError(f"Cannot renumber the model's config: it names id {min(unknown)}, which has no token.")
        framings = old.settings.framing.ids | (engine.stated_framing() or old.settings.framing).ids
        kept = kept_ids(engine, texts, vocab_size, {*named, *framings, *old.role_ids.values()})
        new_ids = {id: place for place, id in enumerate(kept)}
        settings = replace(old.settings, framing=old.settings.framing.replaced(new_ids))
        new = Tokenizer(engine.restricted(new_ids), settings)
        change = difference(old, new, texts.sample() | english())
        rewrite.stage.path(ID_MAP).write_text(json.dumps(new_ids), "utf-8")
        tensors = rewrite.write(new, code, Rows(kept), new_ids)
    return Pruned(new, new_ids, tensors, change)
