"""Libraries pass a tokenizer arguments that are meant for other classes. The stock class passes over them."""

import logging
from collections.abc import Iterable
from functools import lru_cache


def warn_of_unknown(names: Iterable[str]) -> None:
    for name in names:
        _warn_once(name)


@lru_cache(1024)
def _warn_once(name: str) -> None:
    logging.getLogger("pragya_tok").warning("The tokenizer does not know the argument %r, and ignores it.", name)
