"""What the package adds to a kind's engine: recognising its file, exporting it, growing it, and the kernel.

A kind is two classes. Its engine imports only from `runtime`, and is copied into the folders of that kind. Its `Kind`
derives from both this class and the engine, and stays in the package. Every method here is optional.
"""

from typing import TYPE_CHECKING, ClassVar, TypeVar

from pragya_tok.kinds.on_kernel import OnKernel
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.validation import Json

if TYPE_CHECKING:
    from pragya_tok.kinds.editable import Editable

AnyKind = TypeVar("AnyKind", bound="Kind")


class Kind(OnKernel):
    # Which files of a folder may hold this kind, besides `file_name`.
    file_suffix: ClassVar[str | None] = None
    # The distribution that the engine needs, besides transformers.
    requirement: ClassVar[str | None] = None
    # Whether its transformers class is a `PreTrainedTokenizerFast`, which tells tools to read the export.
    has_fast_interface: ClassVar[bool] = False
    # The characters that a lossless vocabulary does not give back all the same.
    conflated: ClassVar[str] = ""

    @classmethod
    def engine_class(cls) -> type[Engine]:
        return next(base for base in cls.__mro__ if issubclass(base, Engine) and not issubclass(base, OnKernel))

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        """Whether the bytes look like this kind of file, sound or not."""
        return False

    @property
    def is_lossless(self) -> bool:
        """Whether decoding gives back any text."""
        return False

    def configured(self: AnyKind, config: Json) -> AnyKind:
        """The vocabulary as a stock tokenizer would change it, given another tool's `tokenizer_config.json`."""
        return self

    def export(self) -> Json:
        """The content of a `tokenizer.json` with the same ids, unchecked. Raises `NoExportError`."""
        raise NoExportError(f"the kind {self.kind} has none")

    def editable(self) -> "Editable":
        """The same vocabulary as a kind that `extend` and `prune` can change."""
        raise ValueError(f"A vocabulary of kind {self.kind} cannot be changed.")
