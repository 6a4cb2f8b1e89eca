"""The token ids that a model's `config.json` and `generation_config.json` hold."""

import re
from collections.abc import Callable

from pragya_tok.runtime.validation import Json

_HOLDS_IDS = re.compile(
    r"(\w+_)?token_(ids?|index)|(bos|eos|pad|unk|mask)_index|(begin_)?suppress_tokens|(bad|force)_words_ids|\w+_to_id"
)
# Lists of pairs, and the place of the ids in each.
_PAIRS = {"forced_decoder_ids": 1, "sequence_bias": 0}


def with_ids(config: Json, change: Callable[[int], int]) -> Json:
    """The config with each id changed, at its top and in its language model's part. A negative number is no id."""

    def changed(value: object) -> object:
        if isinstance(value, list):
            return list(map(changed, value))
        if isinstance(value, dict):
            return {key: changed(each) for key, each in value.items()}
        return change(value) if type(value) is int and value >= 0 else value

    result = dict(config)
    for key, value in config.items():
        if _HOLDS_IDS.fullmatch(key):
            result[key] = changed(value)
        elif key in _PAIRS and isinstance(value, list):
            result[key] = [
                [changed(part) if at == _PAIRS[key] else part for at, part in enumerate(pair)] for pair in value
            ]
        elif key == "text_config" and isinstance(value, dict):
            result[key] = with_ids(value, change)
    return result


def ids_in(config: Json) -> set[int]:
    found: dict[int, int] = {}
    with_ids(config, lambda id: found.setdefault(id, id))
    return set(found)
