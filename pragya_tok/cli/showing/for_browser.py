"""Tokens as one HTML page, which runs no script and loads nothing."""

import html

from pragya_tok.cli.showing.escapes import escaped
from pragya_tok.cli.showing.tokens import Group, Mark, Piece, Splitting
from pragya_tok.cli.terminal import visible

_COLOURS = 5
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tokens</title>
<style>
body { margin: 1.5rem auto; max-width: 60rem; padding: 0 1rem; font: 18px system-ui, sans-serif; color: #111 }
h2 { font-size: 16px; margin: 1.1rem 0 .5rem; overflow-wrap: anywhere }
h2 small, p, li { font: 14px system-ui, sans-serif; color: #555 }
.token { display: inline-flex; flex-direction: column; vertical-align: top; margin: 0 3px 8px 0; max-width: 100% }
.token small { font: 11px ui-monospace, monospace; color: #555; padding: 2px 2px 0; text-align: center }
bdi { white-space: break-spaces; overflow-wrap: anywhere; text-align: center; padding: 2px 3px; border-radius: 3px }
.token > bdi { line-height: 28px; min-height: 28px }
i { font-style: normal; color: #888 }
li { line-height: 2 } li bdi { background: #eee; color: #111 }
.c0 { background: #afd7ff } .c1 { background: #afffaf } .c2 { background: #ffd7af }
.c3 { background: #d7afff } .c4 { background: #ffffaf }
.control { background: #585858; color: #fff }
.unknown { background: #d70000; color: #fff }
.changed { outline: 2px dashed #b35900; outline-offset: -2px }
.dropped { background: #eee; text-decoration: line-through }
.learned { box-shadow: inset 0 -4px #008700 }
</style>
"""


def page_for(splittings: list[Splitting]) -> str:
    groups = [group for splitting in splittings for group in splitting.groups]
    legend = {
        mark.name.lower(): mark.value for mark in Mark if mark.value and any(each.mark == mark for each in groups)
    }
    legend |= {"learned": "what a model learns"} if any(group.is_learned for group in groups) else {}
    keys = " ".join(f'<bdi class="{name}">{meaning}</bdi>' for name, meaning in legend.items())
    return f"{_HEAD}<main>{''.join(map(_section, splittings))}</main>\n<p>{keys}</p>\n</html>\n"


def _text(text: str, classes: str = "") -> str:
    """A space is a grey dot."""
    shown = html.escape(escaped(text, in_quotes=False)).replace(" ", "<i>·</i>")
    return f'<bdi class="{classes}">{shown}</bdi>'


def _section(splitting: Splitting) -> str:
    heading = f"<h2>{html.escape(visible(splitting.name))} <small>{splitting.counts}</small></h2>"
    tokens = "".join(_token(group, place) for place, group in enumerate(splitting.groups))
    pieces = "".join(map(_piece, splitting.pieces))
    if pieces:
        pieces = f"<p>The pieces that the text is cut into first, and the merges in each:</p><ol>{pieces}</ol>"
    return f"<section>{heading}{tokens}{pieces}</section>\n"


def _token(group: Group, place: int) -> str:
    classes = f"c{place % _COLOURS} {group.mark.name.lower()}" + " learned" * group.is_learned
    was = f"<small>was {_text(group.source)}</small>" if group.mark in (Mark.UNKNOWN, Mark.CHANGED) else ""
    ids = f"<small>{'+'.join(map(str, group.ids))}</small>"
    line_end = "<br>" * group.source.endswith("\n")
    return f'<span class="token">{_text(group.spelling or group.source, classes)}{ids}{was}</span>{line_end}'


def _piece(piece: Piece) -> str:
    merges = ", ".join(f"#{number} {_text(left)}+{_text(right)}" for number, left, right in piece.merges)
    return f"<li>{_text(piece.text)}{': ' if merges or piece.remark else ''}{merges}{piece.remark}</li>"
