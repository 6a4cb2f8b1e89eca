"""Control tokens: those that users' text must never yield, in a chat or in a corpus."""

import re
from collections.abc import Iterable, Mapping

from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.settings import Templates

_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_AROUND_ROLE = re.compile(r"(\W+)(?:system|developer|user|assistant|tool|function|ipython)(.*)", re.IGNORECASE)


def control_tokens(engine: Engine, templates: Templates, named: Iterable[str] = ()) -> Tokens:
    """The special tokens, the `named` added tokens, and any that a chat template writes."""
    source = "\0".join(templates.values()) if isinstance(templates, Mapping) else templates or ""
    ordinary = engine.added.keys() - engine.specials
    return engine.specials.union(written_by(source, ordinary), ordinary.intersection(named))


def written_by(template: str, tokens: Iterable[str]) -> Tokens:
    """The tokens that a template spells, or builds as in `'<|' + role + '|>'`. Plain words and spaces do not count."""
    source = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), _COMMENT.sub("", template))

    def is_built(token: str) -> bool:
        found = _AROUND_ROLE.fullmatch(token)
        return bool(found and re.search(rf"""{re.escape(found[1])}(['"]|\{{\{{)""", source) and found[2] in source)

    return frozenset(token for token in tokens if re.search(r"[^\w\s]", token) and (token in source or is_built(token)))
