"""Learn from sample chats which tokens a template writes, and which of them are markup, such as `<think>`."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from pragya_tok.runtime.added_tokens import Tokens, any_of
from pragya_tok.runtime.validation import Json

# Some templates write these into every turn, or only into their instructions, so rendering does not set them apart.
_NAMED_AS_MARKUP = re.compile(
    r"think|thought|reason|inner|channel|cite|answer|^</?response>|python_tag"
    r"|(tool|function).?call(?!.*(result|response|output))",
    re.IGNORECASE,
)

_USER, _ANSWER = {"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}
_RESULT = {"role": "tool", "name": "f", "tool_call_id": "123456789", "content": "e"}
_FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {"x": {"type": "string"}}}}
_RICHER_ANSWERS: list[Json] = [
    dict.fromkeys(["reasoning_content", "reasoning", "thinking"], "c"),
    *(
        {"tool_calls": [{"id": "123456789", "type": "function", "function": {"name": "f", "arguments": arguments}}]}
        for arguments in ({"x": "y"}, '{"x": "y"}')
    ),
]


class Samples:
    """What a template itself writes in a few chats. `own_text_of(variables)` renders one."""

    def __init__(self, own_text_of: Callable[[Json], str]) -> None:
        def sample(*messages: Json, **variables: object) -> str:
            return own_text_of({"messages": list(messages), **variables})

        tools = [{"type": "function", "function": _FUNCTION}]
        self._plain, self._longer = sample(_USER, _ANSWER), sample(_USER, _ANSWER, _USER)
        self._with_tools = sample(_USER, _ANSWER, tools=tools)
        self._richer = [sample(_USER, _ANSWER | fields, tools=tools) for fields in _RICHER_ANSWERS]
        others = [sample(_USER, _ANSWER | fields, _RESULT, _ANSWER, tools=tools) for fields in _RICHER_ANSWERS]
        others.append(sample({"role": "system", "content": "s"}, _USER, add_generation_prompt=True))
        self.text = "\0".join([self._plain, self._longer, self._with_tools, *self._richer, *others])

    def markup(self, control: Tokens, written: Tokens) -> Tokens:
        """The tokens that open or close no turn. One that the template has `written` must show up inside an answer."""
        tokens_of = any_of(control).findall
        plain, with_tools = tokens_of(self._plain), tokens_of(self._with_tools)
        turns = {*plain, *tokens_of(self._longer)}
        inside = set(control - written - turns)
        for richer in map(tokens_of, self._richer):
            added = Counter(richer) - Counter(with_tools)
            # Some answers end with a token of their own, as Llama's <|eom_id|>, or are several messages in a row.
            closing = {token for token, after in pairwise(richer) if after in turns and after in added}
            if plain and richer.count(plain[-1]) < with_tools.count(plain[-1]):
                closing.update(richer[-1:])
            inside |= added.keys() - turns - closing
        return frozenset(inside.union(filter(_NAMED_AS_MARKUP.search, control)))
