"""Control tokens: those that chat content and corpus text must never yield."""

from collections.abc import Iterable, Mapping

from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.engine import Engine


def control_tokens(engine: Engine, templates: str | Mapping[str, str] | None, named: Iterable[str] = ()) -> Tokens:
    """The special tokens, the `named` added tokens, and any that a chat template spells."""
    source = "\0".join(templates.values()) if isinstance(templates, Mapping) else templates or ""
    ordinary = engine.added.keys() - engine.specials
    spelled = (token for token in ordinary if token in source and not token.isspace())
    return engine.specials.union(spelled, ordinary.intersection(named))
