"""Render a chat so that only its template makes control tokens. The template sees the caller's true values."""

import logging
from functools import lru_cache

from pragya_tok.runtime.added_tokens import Tokens, any_of
from pragya_tok.runtime.chat.control_tokens import written_by
from pragya_tok.runtime.chat.marked_text import BLANK, MarkedText, ProtectedText
from pragya_tok.runtime.chat.markup import Samples
from pragya_tok.runtime.chat.template import MarkingTemplate
from pragya_tok.runtime.settings import USUAL_NAMES
from pragya_tok.runtime.validation import Json


class ChatRenderer:
    """`control` tokens are joined by any of the `added` ones that the template writes.

    `roles` are the template's variables such as `bos_token`. `markup` is `None` to work it out from the template.
    """

    def __init__(
        self, template: MarkingTemplate, control: Tokens, added: Tokens, roles: Json, markup: Tokens | None
    ) -> None:
        self._template, self._roles, self.tokens = template, roles, any_of(())
        samples = Samples(self._own_text_of)
        written = written_by(f"{template.source}\0{samples.text}", added)
        self.control = control | written
        self.tokens = any_of(self.control)
        ends = frozenset(roles.values()).union(*USUAL_NAMES.values())
        self.markup = samples.markup(self.control, written) - ends if markup is None else markup
        self._unreported = set(self.control - self.markup if markup is None else ())

    def render(self, variables: Json) -> ProtectedText:
        text, generated = self._template.render(self._marked(variables))
        result, bos = ProtectedText(text), str(variables.get("bos_token") or "")
        opening = bos if text.own.startswith(bos) else ""
        result.__dict__ = {"own": text.own, "control": self.control, "opening": opening, "generated": generated}
        return result

    def _own_text_of(self, variables: Json) -> str:
        try:
            return self._template.render(self._marked(self._roles | variables))[0].own
        except Exception:  # A template may refuse a chat with any error.
            return ""

    def _marked(self, variables: Json) -> Json:
        roles = {name: _as_own(variables[name]) for name in self._roles if isinstance(variables.get(name), str)}
        return variables | roles | {"messages": list(map(self._marked_message, variables["messages"]))}

    def _marked_message(self, message: object) -> object:
        """A role that is a plain word counts as the template's own, since templates build tokens from it."""
        if not isinstance(message, dict) or not isinstance(role := message.get("role"), str) or not role.isidentifier():
            return message
        if role in ("assistant", "model"):
            # The arguments of a tool call are data, which may quote anyone.
            message = {
                key: value if key == "tool_calls" else self._with_markup(value) for key, value in message.items()
            }
        return message | {"role": _as_own(role)}

    def _is_markup(self, token: str) -> bool:
        if token in self._unreported:
            self._unreported.discard(token)
            message = "An assistant's text spells %r, which stays text as it may mark a turn. See assistant_markup."
            logging.getLogger("pragya_tok").warning(message, token)
        return token in self.markup

    def _with_markup(self, value: object) -> object:
        if isinstance(value, str):
            found = [token for token in self.tokens.finditer(value) if self._is_markup(token[0])]
            if not found:
                return value
            gaps = zip([0, *(token.end() for token in found)], found, strict=False)
            own = "".join(BLANK * (token.start() - start) + token[0] for start, token in gaps)
            return MarkedText.of(value, own.ljust(len(value), BLANK))
        if type(value) is dict:
            return {key: self._with_markup(item) for key, item in value.items()}
        return list(map(self._with_markup, value)) if type(value) is list else value


@lru_cache(256)
def _as_own(text: str) -> MarkedText:
    return MarkedText.of(text, str.__str__(text))
