"""How a kind of vocabulary describes itself to the kernel: some steps that prepare a text, and then a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from pragya_tok.kernel.cutting.automaton import Automaton
from pragya_tok.kernel.tables import DOUBLE, RARE
from pragya_tok.runtime.added_tokens import AddedToken


class Context(Enum):
    """How what a normalizer makes of a character can depend on the characters before it."""

    NONE = "not at all"
    ORDER = "marks are put in order"
    COMPOSITION = "marks are put in order, and joined to their letters"
    GRAPHEMES = "a character map, as tokenizers applies it"
    PREFIXES = "a character map, as sentencepiece applies it"


@dataclass(frozen=True)
class Normalize:
    """`convert` is the library's own function, which is asked about every character."""

    convert: Callable[[str], str]
    context: Context = Context.NONE
    charsmap: bytes = b""


@dataclass(frozen=True)
class Replace:
    character: str
    text: str


@dataclass(frozen=True)
class Strip:
    """With no `character`, any whitespace goes."""

    left: bool
    right: bool
    character: str = ""


@dataclass(frozen=True)
class Collapse:
    """Two or more spaces become `text`, which has the offsets of the last of them, or of the first."""

    text: str
    stands_first: bool = False


@dataclass(frozen=True)
class Prepend:
    """Before each span that has the flags in `needs`."""

    text: str
    needs: int
    unless_present: bool = False
    has_width: bool = True


@dataclass(frozen=True)
class Append:
    text: str


@dataclass(frozen=True)
class Split:
    automaton: Automaton
    keeps_matches: bool = True
    keeps_gaps: bool = True


@dataclass(frozen=True)
class FindTokens:
    """By their spelling at this step. One whose id is RARE sends its text to the library."""

    tokens: Mapping[str, AddedToken]
    are_words: bool = True


TextStep = Normalize | Replace | Strip | Collapse | Prepend | Append | Split | FindTokens


@dataclass(frozen=True)
class Bpe:
    """`tokens[i]` has id `ids[i]` and is made by joining two parts; the earliest merge that applies goes first.

    `splits[i]` is the length of the left part, `ANY_SPLIT`, or `NO_SPLIT` for a token that no merge makes. Neighbours
    with the same `scores` tie, and the leftmost goes first. With `whole_pieces`, a piece that is a token is taken
    whole. Merging starts from the bytes; or from the `alphabet`, and then `byte_ids` are the byte fallback, if any.
    """

    byte_ids: Sequence[int]
    tokens: Sequence[bytes]
    ids: Sequence[int]
    splits: Sequence[int]
    whole_pieces: bool = False
    alphabet: Mapping[str, int] = field(default_factory=dict)
    unknown: int = RARE
    fuses_unknowns: bool = False
    scores: Sequence[float] = ()


@dataclass(frozen=True)
class WordPiece:
    ids: Mapping[str, int]
    unknown: int
    prefix: str
    longest_word: int


@dataclass(frozen=True)
class Unigram:
    ids: Mapping[str, int]
    scores: Sequence[float]  # by id
    unknown: int
    unknown_score: float
    byte_ids: Sequence[int]
    rounding: int = DOUBLE


@dataclass(frozen=True)
class Recipe:
    """An id that a model must not give unasked, such as an added token's, is RARE."""

    steps: Sequence[TextStep]
    model: Bpe | WordPiece | Unigram
    trimming: int = 0
    has_sentencepiece_rules: bool = False
