"""A text's tokens, coloured for a terminal or as a page."""

import html
from typing import NamedTuple

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.cli.terminal import visible
from pragya_tok.runtime.unicode import well_formed

# The same five pale colours, in the terminal's 256-colour palette and in CSS.
COLOURS = ((153, "#afd7ff"), (157, "#afffaf"), (223, "#ffd7af"), (183, "#d7afff"), (229, "#ffffaf"))
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tokens</title>
<style>
body {{ margin: 2rem auto; max-width: 60rem; padding: 0 1rem; font: 18px system-ui, sans-serif }}
p {{ color: #555 }}
main span {{ display: inline-flex; flex-direction: column; align-items: center; margin: 0 2px 8px 0 }}
bdi {{ white-space: pre; align-self: stretch; text-align: center; padding: 2px; border-radius: 3px; line-height: 1.5 }}
small {{ font: 11px ui-monospace, monospace; color: #555; padding: 2px 2px 0 }}
{colours}
</style>
<p>{counts}</p>
<main>{tokens}</main>
</html>
"""


class Group(NamedTuple):
    """The tokens that share some characters, with their text. Text that the tokenizer drops has no ids."""

    text: str
    ids: list[int]

    @property
    def shown(self) -> str:
        return visible(self.text).replace("\t", "→").replace("\n", "↵")


def groups_of(tok: Tokenizer, text: str) -> list[Group]:
    text = well_formed(text)
    spans: list[tuple[int, int, list[int]]] = [(0, 0, [])]
    for id, start, end, _ in tok.engine.encode_with_offsets([text], tok.tokens_as_text()).ids.tolist():
        first, at, ids = spans[-1]
        if ids and (start < at or start == end == at):
            ids.append(id)
            spans[-1] = (first, max(at, end), ids)
        else:
            # Offsets may leave out the spaces that a token spells; they belong with it all the same.
            start = at if tok.engine.is_lossless else start
            spans += [(at, start, []), (start, end, [id])]
    spans.append((spans[-1][1], len(text), []))
    before, after = ([Group(tok.engine.token_of(id) or "", [id]) for id in ids] for ids in (tok.before, tok.after))
    return [*before, *(Group(text[start:end], ids) for start, end, ids in spans if ids or start < end), *after]


def counts_of(groups: list[Group], text: str) -> str:
    tokens, size = sum(len(group.ids) for group in groups), len(well_formed(text).encode())
    ratio = f", {size / tokens:.2f} bytes per token" if tokens else ""
    return f"{tokens:,} tokens, {len(text):,} characters, {size:,} bytes{ratio}"


def for_terminal(groups: list[Group], text: str, coloured: bool) -> str:
    def painted(place: int, shown: str) -> str:
        return (
            f"\x1b[30;48;5;{COLOURS[place % len(COLOURS)][0]}m{shown}\x1b[0m"
            if coloured and groups[place].ids
            else shown
        )

    cells = [painted(place, group.shown) + "\n" * group.text.endswith("\n") for place, group in enumerate(groups)]
    ids = [painted(place, " ".join(map(str, group.ids))) for place, group in enumerate(groups) if group.ids]
    lines = ["".join(cells), " ".join(ids)] if coloured else ["|".join(cells), " | ".join(ids)]
    return "\n".join([lines[0].rstrip("\n"), lines[1], counts_of(groups, text), ""])


def as_page(groups: list[Group], text: str) -> str:
    tokens = (
        f'<span><bdi class="c{place % len(COLOURS) if group.ids else ""}">{html.escape(group.shown) or " "}</bdi>'
        f"<small>{' '.join(map(str, group.ids))}</small></span>" + "<br>" * group.text.endswith("\n")
        for place, group in enumerate(groups)
    )
    colours = "\n".join(f".c{place} {{ background: {css} }}" for place, (_, css) in enumerate(COLOURS))
    return _PAGE.format(colours=colours, counts=counts_of(groups, text), tokens="".join(tokens))
