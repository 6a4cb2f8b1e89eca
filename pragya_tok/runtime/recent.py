"""A small cache that, unlike `lru_cache` on a method, does not keep its owner alive in a cycle."""

from typing import TypeVar

Kept = TypeVar("Kept")


class Recent(dict[object, Kept]):
    """What recent calls have worked out, by their arguments. A copy or a pickle starts empty."""

    def __init__(self, most: int = 64) -> None:
        self._most = most

    def keep(self, key: object, value: Kept) -> Kept:
        if len(self) >= self._most:
            self.clear()
        self[key] = value
        return value

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._most,)
