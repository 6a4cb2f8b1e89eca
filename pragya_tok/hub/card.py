"""The card that a repo gets if it has none."""

from jinja2 import Environment

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.resources import HUB_FILES

MOST_LISTED = 32


def _inert(text: str) -> str:
    """As character references, which neither Markdown nor HTML reads as markup."""
    return "".join(char if char.isalnum() else f"&#{ord(char)};" if char.isprintable() else "&#xFFFD;" for char in text)


def card(tok: Tokenizer, repo_id: str, subfolder: str | None, has_export: bool, has_code: bool = True) -> bytes:
    environment = Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["inert"] = _inert
    template = environment.from_string((HUB_FILES / "card.md.jinja").read_text("utf-8"))
    specials = [
        (token, id, [role for role, name in tok.settings.roles.items() if name == token and role.isalnum()])
        for token, id in list(tok.special_ids.items())[:MOST_LISTED]
    ]
    location = f'"{repo_id}"' + (f', subfolder="{subfolder}"' if subfolder else "")
    facts = {
        "has_export": has_export,
        "has_code": has_code,
        "has_kernel": has_code and not tok.engine.why_not_on_kernel(),
    }
    return template.render(tok=tok, repo_id=repo_id, location=location, specials=specials, **facts).encode()
