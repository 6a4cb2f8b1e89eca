"""The files that came before `tokenizer.json`: GPT-2's `vocab.json` with `merges.txt`, and BERT's `vocab.txt`.

They hold no options. Where no config gives one, it is read off the vocabulary or assumed, and the user is told which.
"""

import json
import logging
import unicodedata

from pragya_tok.formats.patterns import resolve_pattern
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG
from pragya_tok.runtime.settings import USUAL_NAMES
from pragya_tok.runtime.validation import Json, naming_errors, vocabulary_size

VOCAB_JSON, MERGES, VOCAB_TXT = "vocab.json", "merges.txt", "vocab.txt"
_NEEDS_A_CLASS = f'Name the class that reads it, as "tokenizer_class" in {CONFIG}'


def has_vocab_files(folder: Folder) -> bool:
    return VOCAB_TXT in folder.names or MERGES in folder.names


def read_vocab(folder: Folder, name: str) -> dict[str, int]:
    with naming_errors(f"{folder.label}/{name}"):
        if name not in folder.names:
            raise ValueError(f"it is missing, and {MERGES} is of no use without it")
        if name == VOCAB_JSON:
            vocab = folder.read_json(name)
        else:
            vocab = {line: id for id, line in enumerate(_lines(folder, name)) if line}
        vocabulary_size(vocab, vocab.values())
    return vocab


def read_merges(folder: Folder) -> list[list[str]]:
    with naming_errors(f"{folder.label}/{MERGES}"):
        rows = [line.split(" ") for line in _lines(folder, MERGES) if line and not line.startswith("#version")]
        if odd := [row for row in rows if len(row) != 2]:
            raise ValueError(f"{' '.join(odd[0])!r:.40} is not two tokens with a space between")
    return rows


def from_vocab_files(folder: Folder, config: Json, pattern: str | None) -> TokenizerJson:
    document = _byte_level_bpe(folder, pattern) if MERGES in folder.names else _word_piece(folder, config)
    return TokenizerJson(json.dumps(document).encode())


def _lines(folder: Folder, name: str) -> list[str]:
    # Not `splitlines`: a token may be U+2028 or its like.
    return [line.rstrip(" \t\r") for line in folder.read(name).decode("utf-8-sig").split("\n")]


def _usual_specials(vocab: dict[str, int]) -> list[AddedToken]:
    return [AddedToken(name, vocab[name]) for names in USUAL_NAMES.values() for name in names if name in vocab]


def _byte_level_bpe(folder: Folder, pattern: str | None) -> Json:
    vocab, merges = read_vocab(folder, VOCAB_JSON), read_merges(folder)
    if "Ġ" not in vocab or not all(from_printable(a + b) and not b.endswith("</w>") for a, b in merges):
        raise ValueError(f"its BPE is not GPT-2's kind, and how it cuts a text into words is unknown. {_NEEDS_A_CLASS}")
    if pattern is None:
        logging.getLogger("pragya_tok").warning(
            "%s does not say how text is split. Assuming GPT-2's pattern; for another, such as qwen, pass --pattern.",
            VOCAB_JSON,
        )
    splitter = export_parts.split_into_bytes(resolve_pattern(pattern)) if pattern else export_parts.byte_level(True)
    model = export_parts.bpe(vocab, merges)
    return export_parts.assemble(
        _usual_specials(vocab), model, pre_tokenizer=splitter, decoder=export_parts.byte_level()
    )


def _word_piece(folder: Folder, config: Json) -> Json:
    vocab = read_vocab(folder, VOCAB_TXT)
    if missing := [token for token in ("[UNK]", "[CLS]", "[SEP]") if token not in vocab]:
        raise ValueError(f"its {VOCAB_TXT} has no {missing[0]}, so it is not BERT's kind. {_NEEDS_A_CLASS}")
    words = "".join(token for token in vocab if token[0] + token[-1] not in ("[]", "<>"))
    is_lower = not any("A" <= char <= "Z" for char in words)
    has_accents = any(unicodedata.category(char) == "Mn" for char in unicodedata.normalize("NFD", words))
    if "do_lower_case" not in config:
        message = "Judging by %s, do_lower_case is %s and strip_accents is %s. If not, set them in %s."
        logging.getLogger("pragya_tok").warning(message, VOCAB_TXT, is_lower, is_lower and not has_accents, CONFIG)
    options = {"lowercase": is_lower, "strip_accents": False if has_accents else None}
    return export_parts.assemble(
        _usual_specials(vocab),
        {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocab,
        },
        normalizer={"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, **options},
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={"type": "BertProcessing", "sep": ["[SEP]", vocab["[SEP]"]], "cls": ["[CLS]", vocab["[CLS]"]]},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )
