"""A tokenizer as the keys of a GGUF file, and the ways in which llama.cpp would then give other ids."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import tokenizers

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.formats.export import check_texts
from pragya_tok.formats.llama_cpp_patterns import NO_MATCH, pre_tokenizers_for
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.recipe import FindTokens, Normalize, Prepend, Replace, Split, TextStep
from pragya_tok.kernel.tables import STARTS
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.editable import BYTE_PIECES
from pragya_tok.kinds.sentence_piece import model_proto as proto
from pragya_tok.kinds.sentence_piece.engine import SPACE
from pragya_tok.kinds.sentence_piece.kind import SentencePiece, bpe_model
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.folder.contents import portable
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json
from pragya_tok.serving.chats import chat_ids, end_of_turn

KEY = "tokenizer.ggml."
TOKENS, TEMPLATE = f"{KEY}tokens", "tokenizer.chat_template"
# GGUF numbers the types of token as SentencePiece does.
NORMAL, UNKNOWN, BYTE = 1, 2, 6
_ROLE_NAMES = {"unk": "unknown", "pad": "padding", "sep": "seperator"}
_OTHER_PATTERN = "pragya-tok extend FOLDER OUT --pattern qwen35 changes the pattern, and reports how much that changes."


class NoMatchError(ValueError):
    """llama.cpp has nothing like this vocabulary."""

    def __init__(self, reason: str, remedy: str = "Serve it with vLLM, SGLang or transformers.") -> None:
        super().__init__(reason)
        self.remedy = remedy


@dataclass(frozen=True)
class GgufTokenizer:
    keys: Json  # Its lists by id end with the tokenizer's last id, where the model may have more rows.
    differences: list[str]  # each a way in which llama.cpp gives other ids for some texts


def for_llama_cpp(tok: Tokenizer, stop_ids: Collection[int] = ()) -> GgufTokenizer:
    """`stop_ids` are the model's. Raises `NoMatchError`."""
    engine = tok.engine
    try:
        document, steps = engine.export(), engine.recipe().steps
    except (NoExportError, UnsupportedError) as error:
        raise NoMatchError(f"it cannot be put in llama.cpp's terms ({error})") from None
    model, cuts = document["model"], [step for step in steps if not isinstance(step, FindTokens)]
    is_byte_level = any(step["type"] == "ByteLevel" for step in steps_of(document.get("pre_tokenizer")))
    if engine.model_type != "BPE" or not (is_byte_level or model.get("byte_fallback")):
        raise NoMatchError("only byte-level BPE, and SentencePiece BPE with byte fallback, are known to run there")
    own = _byte_level(engine, document, cuts) if is_byte_level else _sentence_piece(tok, model, cuts)
    keys = {"tokens": _tokens(engine), "token_type": _token_types(tok, is_byte_level), "clean_spaces": False}
    keys |= own.keys | _roles(tok, stop_ids)
    return GgufTokenizer(
        {KEY + name: value for name, value in keys.items()} | _templates(tok),
        own.differences + _other_differences(tok),
    )


def _byte_level(engine: Kind, document: Json, steps: Sequence[TextStep]) -> GgufTokenizer:
    model, normalizers = document["model"], [step["type"] for step in steps_of(document.get("normalizer"))]
    splits = [step for step in steps if isinstance(step, Split)]
    if normalizers not in ([], ["NFC"]) or not all(isinstance(step, Split | Normalize) for step in steps):
        raise NoMatchError("it changes a text before it cuts it, which llama.cpp's BPE cannot do")
    keeps_all = all(step.keeps_matches and (step.keeps_gaps or step.automaton.covers_all_text) for step in splits)
    takes_whole_pieces, merges = bool(model.get("ignore_merges")), merge_pairs(model)
    found = pre_tokenizers_for([step.automaton for step in splits], takes_whole_pieces) if keeps_all else []
    if not found:
        raise NoMatchError(NO_MATCH, _OTHER_PATTERN)
    differences = [found[0].difference] if found[0].difference else []
    if normalizers:
        differences.append("it does not put text into Unicode's composed form (NFC)")
    if found[0].takes_whole_pieces != takes_whole_pieces and (token := _unmerged_token(engine, model)):
        differences.append(f"it treats tokens that no merges make, such as {token!r}, in another way")
    return GgufTokenizer({"model": "gpt2", "pre": found[0].name, "merges": list(map(" ".join, merges))}, differences)


def _unmerged_token(engine: Kind, model: Json) -> str | None:
    """Only for such a token does it matter whether whole pieces are taken."""
    document = {"version": "1.0", "model": model | {"ignore_merges": False}}
    merged = tokenizers.Tokenizer.from_str(json.dumps(document)).model.tokenize
    ordinary = (token for token in engine.tokens.values() if token not in engine.added)
    return next((token for token in ordinary if len(merged(token)) > 1), None)


def _sentence_piece(tok: Tokenizer, model: Json, steps: Sequence[TextStep]) -> GgufTokenizer:
    """llama.cpp joins the neighbours that make the token with the best score, as the sentencepiece library does."""
    engine, prefixes = tok.engine, [step for step in steps if isinstance(step, Prepend)]
    if [step for step in steps if step not in prefixes] != [Replace(" ", SPACE)]:
        raise NoMatchError("it normalises or cuts a text, which llama.cpp's SentencePiece cannot do")
    differences, words = [], engine.added.keys() - engine.specials
    if isinstance(engine, SentencePiece):
        scores = [engine.sp_model.get_score(id) for id in range(engine.size)]
    else:
        ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(merge_pairs(model))))}
        scores = [-float(ranks.get(engine.tokens.get(id, ""), 1 << 24)) for id in range(engine.size)]
        if text := _text_merged_otherwise(tok, scores):
            differences.append(f"it merges by a score for each token, which gives other ids for {text!r:.40}")
    if prefixes and prefixes[0].unless_present:
        differences.append("it puts a space before a text that starts with one")
    if prefixes and prefixes[0].needs != STARTS and (tok.settings.chat_template or words):
        differences.append("it puts a space after each added token, as in a chat")
    # llama.cpp looks for these in the text as it comes, before any space has become SPACE.
    tokens = [token.replace(SPACE, " ") if token in words else token for token in _tokens(engine)]
    keys = {"model": "llama", "pre": "default", "tokens": tokens, "scores": scores, "add_space_prefix": bool(prefixes)}
    return GgufTokenizer(keys, differences)


def _text_merged_otherwise(tok: Tokenizer, scores: list[float]) -> str | None:
    engine, tokens, types = tok.engine, _tokens(tok.engine), _token_types(tok, False)
    twin = bpe_model(zip(tokens, scores, types, strict=True), engine.adds_prefix_space)
    added = engine.finder(frozenset())
    texts = [text for text in check_texts(engine) if not text.startswith((" ", SPACE)) and not added.occurs_in(text)]
    pairs = zip(texts, engine.encode(texts).rows(), twin.encode(texts).rows(), strict=True)
    return next((text for text, ours, theirs in pairs if ours.tolist() != theirs.tolist()), None)


def _tokens(engine: Kind) -> list[str]:
    return [engine.tokens.get(id, f"[PAD{id}]") for id in range(engine.size)]


def _token_types(tok: Tokenizer, is_byte_level: bool) -> list[int]:
    engine = tok.engine
    types = [NORMAL if id in engine.tokens else proto.UNUSED for id in range(engine.size)]
    for token in engine.added.values():
        types[token.id] = proto.CONTROL if token.special else proto.USER_DEFINED
    if not is_byte_level:
        for piece in engine.vocab.keys() & BYTE_PIECES:
            types[engine.vocab[piece]] = BYTE
        if "unk" in tok.role_ids:
            types[tok.role_ids["unk"]] = UNKNOWN
    return types


def _roles(tok: Tokenizer, stop_ids: Collection[int]) -> Json:
    """llama.cpp stops at eos, eot and eom. It would take id 11 for a bos or eos that is not given."""
    ids = {_ROLE_NAMES.get(role, role): id for role, id in tok.role_ids.items() if role in ("mask", *_ROLE_NAMES)}
    ends = [id for id in (tok.bos_id, tok.eos_id) if id is not None]
    if ends:
        ids |= {"bos": (tok.before or ends)[0], "eos": (tok.after or ends)[-1]}
    stops = [id for id in dict.fromkeys([end_of_turn(tok), *stop_ids]) if id not in (None, ids.get("eos"))]
    ids |= {name: id for name, id in zip(("eot", "eom"), stops, strict=False) if id is not None}
    framing = {"add_bos_token": bool(tok.before and ends), "add_eos_token": bool(tok.after and ends)}
    return {f"{role}_token_id": id for role, id in ids.items()} | framing


def _templates(tok: Tokenizer) -> Json:
    templates = tok.settings.chat_template
    by_name = {"default": templates} if isinstance(templates, str) else templates or {}
    named = {re.sub(r"\W", "_", name): portable(text) for name, text in by_name.items()}
    keys: Json = {TEMPLATE: named.pop("default")} if "default" in named else {}
    if named:
        keys |= {f"{TEMPLATE}s": list(named), **{f"{TEMPLATE}.{name}": text for name, text in named.items()}}
    return keys


def _other_differences(tok: Tokenizer) -> list[str]:
    differences, prompt = [], chat_ids(tok)
    if len(tok.before) > 1 or len(tok.after) > 1:
        differences.append("it puts at most one token before a text, and one after it")
    if prompt and (prompt[: len(tok.before)] != tok.before or tok.after):
        differences.append("llama-server adds the framing to a chat, where the template does not")
    if odd := [
        token.content for token in tok.engine.added.values() if token.lstrip or token.rstrip or token.single_word
    ]:
        differences.append(f"it pays no heed to what stands beside {odd[0]!r}")
    return differences
