"""An engine whose calls go to the kernel once that runs, and to the engine's library until then and for rare texts."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from pragya_tok.kernel import store
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.decoder import KernelDecoder
from pragya_tok.kernel.memory import AFTER_TEXT, AFTER_TOKEN
from pragya_tok.kernel.recipe import Recipe
from pragya_tok.kernel.switch import SLICE, NotTextsError, Switch
from pragya_tok.kernel.tables import Program
from pragya_tok.kinds.probes import PROBES
from pragya_tok.runtime.added_tokens import NO_TOKENS, Edges, Tokens
from pragya_tok.runtime.decoding import TableDecoder, TokenBytes
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.ragged import ListMaker, Ragged

if TYPE_CHECKING:
    from pragya_tok.kernel.encoder import Encoder

Library = Callable[[Sequence[str], Mapping[int, Edges]], Ragged]

_CUT_SEARCH = 4096


class OnKernel(Engine):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.switch = Switch(self)

    def recipe(self) -> Recipe:
        """The vocabulary as the kernel takes it. Raises `UnsupportedError`."""
        raise UnsupportedError(f"the kind {self.kind} has no need of it")

    def library_version(self) -> str:
        """Tables that were proved against one release of the library are built again for another."""
        return ""

    def warm_up(self) -> bool:
        """Start the kernel now, and return whether it runs. If not, `switch.reason` says why."""
        if kernel := self.switch.start():
            kernel.warm_up()
        return bool(kernel)

    def why_not_on_kernel(self) -> str | None:
        """It does not wait for the kernel to be compiled. Until then, it goes by the recipe alone."""
        from pragya_tok.kernel.machine import check_python, loaded_machine

        try:
            check_python()
            if loaded_machine():
                self.switch.start()
            elif not self.switch.reason:
                self.recipe()
        except UnsupportedError as error:
            return str(error)
        return self.switch.reason

    def safe_cut(self, text: str, start: int) -> int | None:
        """A place shortly after `start` where the halves encode as the whole does, if one is known."""
        kernel = self.switch.start()
        end = min(start + _CUT_SEARCH, len(text))
        while kernel and (cut := kernel.find_cut(text, start, end)) and cut + kernel.program.reach < end:
            # The second half will look like the start of a text, which may get a prefix or be stripped.
            before, after = text[max(cut - 32, 0) : cut], text[cut : cut + 32]
            if after.strip() and self.encode_one(before + after) == self.encode_one(before) + self.encode_one(after):
                return cut
            start = cut + 1
        return None

    # What a `Switch` needs

    @property
    def added_names(self) -> list[str]:
        return list(self.added)

    def tables_name(self) -> str:
        code = store.source_digest("kernel"), store.source_digest("kinds", "runtime")
        return store.name_for("tables", *code, self.kind, self.library_version(), self.data)

    def build_tables(self) -> Program | str:
        from pragya_tok.kernel.building.program import build_program
        from pragya_tok.kernel.encoder import Encoder
        from pragya_tok.kernel.machine import loaded_machine

        twin, machine = type(self)(self.data), loaded_machine()
        twin.switch.reason = "it is the library's side of a check"
        assert machine
        try:
            decoded = twin.decoder.token_bytes
            texts = [decoded(id) or b"" for id in range(self.size)] if decoded else []
            program = build_program(machine, self.recipe(), self.added_names, texts)
        except UnsupportedError as error:
            return str(error)
        return _difference(Encoder(machine, program, self.added_names), twin) or program

    # The engine's own calls

    def list_maker(self) -> ListMaker:
        return kernel.lists if (kernel := self.switch.encoder) else super().list_maker()

    def _table_decoder(self, token_bytes: TokenBytes, first_bytes: TokenBytes | None = None) -> TableDecoder:
        return KernelDecoder(token_bytes, first_bytes, self.size, self.switch)

    def encode(self, texts: Sequence[str], as_text: Tokens = NO_TOKENS, limit: int | None = None) -> Ragged:
        if kernel := self.switch.encoder:
            texts = tuple(texts)
            try:
                encoded, rare = kernel.encode(texts, as_text, b"", 1, limit)
            except NotTextsError:  # A rendered chat, or a mistake.
                pass
            else:
                if not rare:
                    return encoded
                library = super()._encode  # type: ignore[safe-super]
                return encoded.replaced(rare, library([texts[row] for row in rare], {}, as_text, limit))
        return super().encode(texts, as_text, limit)

    def encode_one(self, text: str, as_text: Tokens = NO_TOKENS) -> list[int]:
        shortcut = self.switch.shortcuts.get(as_text)
        if shortcut and (ids := shortcut(text)) is not None:
            return ids
        if type(text) is str and self.switch.encoder:
            return self._encode_one(text, as_text)
        return super().encode_one(text, as_text)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        kernel = self.switch.encoder or self.switch.after(len(text))
        if not kernel:
            return super()._encode_one(text, as_text)
        ids = (kernel.shortcuts.get(as_text) or kernel.shortcut(as_text))(text)
        return kernel.lists.lists(self._encode([text], {}, as_text, None))[0] if ids is None else ids  # type: ignore[return-value]

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        library = super()._encode  # type: ignore[safe-super]
        return self._on_either(
            texts, edges, as_text, 1, limit, lambda some, beside: library(some, beside, as_text, limit)
        )

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        library = super()._offsets  # type: ignore[safe-super]
        return self._on_either(
            texts, edges, as_text, 4, None, lambda some, beside: library(some, beside, as_text, words)
        )

    def _kernel_table(self, table: Ragged) -> Ragged:
        """The kernel's token table, as this engine's library would give it."""
        return table

    def _on_either(
        self,
        texts: Sequence[str],
        edges: Mapping[int, Edges],
        as_text: Tokens,
        columns: int,
        limit: int | None,
        library: Library,
    ) -> Ragged:
        kernel, parts = self.switch.encoder, []
        if not kernel:
            if self.switch.reason or not texts:
                return library(texts, edges)
            # The library takes a slice at a time, so that the kernel can take over part-way.
            totals, done, counted = list(accumulate(map(len, texts))), 0, 0
            for row, total in enumerate(totals, 1):
                if row == len(texts) or (total - counted >= SLICE and not edges):
                    if kernel := self.switch.after(0 if done else totals[-1]):
                        break
                    parts.append(library(texts[done:row], edges))
                    done, counted = row, total
            if not kernel:
                return Ragged.join(parts)
            texts = texts[done:]
        beside = bytes(_flags(edges.get(row)) for row in range(len(texts))) if edges else b""
        encoded, rare = kernel.encode(tuple(texts), as_text, beside, columns, limit)
        encoded = encoded if columns == 1 else self._kernel_table(encoded)
        if rare:
            their_edges = {place: edges[row] for place, row in enumerate(rare) if row in edges}
            encoded = encoded.replaced(rare, library([texts[row] for row in rare], their_edges))
        return Ragged.join([*parts, encoded]) if parts else encoded


def _flags(edges: Edges | None) -> int:
    return edges.after_token * AFTER_TOKEN | edges.after_text * AFTER_TEXT if edges else 0


def _difference(kernel: "Encoder", library: Engine) -> str | None:
    """A last guard against a release of the library that works in a new way."""
    entries = [library.decoder.decode([id], frozenset()) for id in list(library.tokens)[:: library.size // 2000 + 1]]
    runs = [separator.join(entries[at : at + 8]) for separator in ("", " ") for at in range(0, len(entries), 8)]
    texts = (*PROBES, *runs, *(f"a {char * count} b" for char in "-.=" for count in range(3, 30)))
    encoded, rare = kernel.encode(texts, NO_TOKENS)
    for row, (text, ids) in enumerate(zip(texts, encoded.rows(), strict=True)):
        try:
            if row not in rare and ids.tolist() != library.encode_one(text):
                return f"it would encode {text!r:.40} otherwise than the library does"
        except ValueError:
            return f"it would encode {text!r:.40}, which the library refuses"
    return None
