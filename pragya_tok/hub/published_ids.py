"""Would a new tokenizer change the ids of a published one?"""

from pragya_tok.adapt.growing import RESERVED
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.formats.export import check_texts


def changed_ids(old: Tokenizer, new: Tokenizer) -> str | None:
    """The first difference. Tokens that `extend` added are none."""
    for id, token in old.engine.tokens.items():
        if new.engine.tokens.get(id) != token and not (RESERVED.fullmatch(token) and id in new.skipped_ids):
            return f"id {id} is {token!r:.40} there, and {new.engine.tokens.get(id)!r:.40} here"
    if old.settings.framing != new.settings.framing:
        return "the tokens around a text differ"
    texts = check_texts(old.engine)
    before, after = (tok.engine.encode(texts, tok.engine.specials).rows() for tok in (old, new))
    for text, one, other in zip(texts, before, after, strict=True):
        if one.tobytes() != other.tobytes() and other.max(initial=0) < len(old):
            return f"{text!r:.40} encodes differently"
    return None
