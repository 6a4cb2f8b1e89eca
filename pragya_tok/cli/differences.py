"""Put a `Difference` into words."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pragya_tok.adapt.diff import Difference, TextChange
    from pragya_tok.api.tokenizer import Tokenizer

_LISTED, _MOST_SETTINGS, _WIDTH = 6, 12, 90


def described(difference: "Difference", is_short: bool = False) -> Iterator[str]:
    """The short form has no examples, and names the settings that differ without showing them."""
    old, new = difference.a, difference.b
    if difference.added:
        ids = difference.added.values()
        yield f"added: {_tokens(new, difference.added)} (ids {min(ids):,} to {max(ids):,})"
    if difference.removed:
        yield f"removed: {_tokens(old, difference.removed)}"
    if difference.moved:
        before, after = next(iter(difference.moved.values()))
        count = _count(len(difference.moved), "token")
        yield f"moved: {count}, the first {_shown(old, before)} from {before} to {after}"
    if is_short and difference.settings:
        yield f"changed: {', '.join(islice(difference.settings, _MOST_SETTINGS))}"
    for name, (one, other) in islice(difference.settings.items(), 0 if is_short else _MOST_SETTINGS):
        # Long values are shown from a little before the place where they part.
        start = max(len(os.path.commonprefix([one, other])) - 20, 0) * (max(len(one), len(other)) > _WIDTH)  # noqa: RUF071
        yield from (f"{name}:", f"  A: {_excerpt(one, start)}", f"  B: {_excerpt(other, start)}")
    if len(difference.settings) > _MOST_SETTINGS:
        yield f"and {len(difference.settings) - _MOST_SETTINGS:,} more settings"
    for label, change in difference.texts.items():
        yield f"on {label}: {_on_text(change)}"
        for example in () if is_short else change.examples:
            yield from (f"  {side}: {_escaped('·'.join(tokens))}" for side, tokens in zip("AB", example, strict=True))


def _tokens(tok: "Tokenizer", ids: dict[str, int]) -> str:
    """Some from all along the list, which go by their text."""
    every = sorted(ids.values())
    listed = ", ".join(_shown(tok, id) for id in every[:: -(-len(every) // _LISTED)])
    return f"{_count(len(ids), 'token')}{', such as' if len(ids) > _LISTED else ':'} {listed}"


def _shown(tok: "Tokenizer", id: int) -> str:
    from pragya_tok.adapt.diff import token_bytes

    return f"'{_escaped(token_bytes(tok, id).decode(errors='backslashreplace')[:30])}'"


def _escaped(text: str) -> str:
    return text.replace("\n", "\\n").replace("\t", "\\t")


def _excerpt(text: str, start: int) -> str:
    return "…" * bool(start) + _escaped(text[start : start + _WIDTH]) + "…" * (len(text) > start + _WIDTH)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _share(part: int, whole: int) -> str:
    """Never 0% for some, or 100% for less than all."""
    return f"{min(max(part / whole, 0.001), 0.999):.1%}" if 0 < part < whole else "100%" if part else "none"


def _on_text(change: "TextChange") -> str:
    before, after = change.tokens_before, change.tokens_after
    changed = (
        f"ids change in {_share(change.with_other_ids, change.documents)} of {_count(change.documents, 'document')}"
    )
    if change.with_other_tokens != change.with_other_ids:
        changed += f", tokens in {_share(change.with_other_tokens, change.documents)}"
    if before == after:
        return f"{changed}; still {_count(before, 'token')}"
    ratio = f"{before / after:.2f}x fewer" if before >= 1.5 * after > 0 else f"{after / max(before, 1) - 1:+.2%}"
    return f"{changed}; {before:,} tokens become {after:,} ({ratio})"
