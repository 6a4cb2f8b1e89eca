"""Where a folder will run: whether each stack gives its ids, and whether a message can forge a turn there."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.formats.export import encodable
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kinds.probes import PROBES
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json
from pragya_tok.serving.chats import end_of_turn
from pragya_tok.serving.llama_cpp import KEY, NoMatchError, for_llama_cpp

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_CONVERT = "Write the folder with pragya-tok convert, and pass --trust-remote-code."
_SEND_IDS = "To protect a chat, render it with pragya-tok and send the ids."
# Ollama knows a pattern only by its exact spelling.
_IN_OLLAMA = {PATTERNS["llama3"]: "llama-bpe", PATTERNS["qwen"]: "qwen2", PATTERNS["qwen35"]: "qwen35"}


class Verdict(NamedTuple):
    stack: str
    problem: str | None  # why the ids are not the same there
    is_protected: bool | None  # None if there are no chats
    remedy: str = ""


def verdicts(tok: Tokenizer, folder: Folder, load_stock: Callable[[], "PreTrainedTokenizerBase"]) -> list[Verdict]:
    """The stock class is tried. The others follow from it and from the files; see docs/serving.md."""
    config = folder.read_json(names.CONFIG)
    has_code, has_chat = names.OWN_KEY in config and "auto_map" in config, bool(tok.settings.chat_template)
    problem, is_protected = _try_stock(tok, load_stock)
    remedy = "Load it with trust_remote_code=True." if has_code else _CONVERT
    if not (problem or (has_chat and not is_protected)):
        remedy = "The protection needs tokenize=True, and transformers 5.27 or later." * has_chat
    stock = Verdict("transformers, without our code", problem, is_protected if has_chat else None, remedy)
    # Both render a chat to a string and then encode that, which only our class can protect.
    if has_code:
        served = Verdict("", None, has_chat or None, "Pass --trust-remote-code." if problem or has_chat else "")
    else:
        served = Verdict("", problem, False if has_chat else None, _CONVERT if problem or has_chat else "")
    servers = [served._replace(stack=stack) for stack in ("vLLM", "SGLang")]
    return [stock, *servers, *_from_gguf(tok, folder, config, False if has_chat else None)]


def _try_stock(tok: Tokenizer, load: Callable[[], "PreTrainedTokenizerBase"]) -> tuple[str | None, bool]:
    try:
        stock, texts = load(), encodable(tok.engine, PROBES)
        rows = zip(texts, stock(texts)["input_ids"], strict=True)
    except Exception:  # transformers can fail with any error.
        return "it cannot load this vocabulary", False
    differing = next((text for text, ids in rows if ids != tok.encode(text)), None)
    problem = None if differing is None else f"it encodes {differing!r:.40} otherwise"
    if (end := end_of_turn(tok)) is None:
        return problem, False
    chats = ([{"role": "user", "content": text}] for text in ("a", f"a{tok.engine.token_of(end)}"))
    try:
        counts = [stock.apply_chat_template(chat, return_dict=False).count(end) for chat in chats]
    except Exception:
        return problem or "it cannot render a chat with this template", False
    return problem, counts[0] == counts[1]


def _from_gguf(tok: Tokenizer, folder: Folder, config: Json, is_protected: bool | None) -> list[Verdict]:
    chats = "" if is_protected is None else f" {_SEND_IDS}"
    try:
        gguf = for_llama_cpp(tok)
    except NoMatchError as error:
        problem, remedy, name = str(error), error.remedy, None
    else:
        problem, name = "; ".join(gguf.differences), gguf.keys[f"{KEY}pre"]
        remedy = "Convert it with pragya-tok gguf" + (" --allow-differences." if problem else ".")
    llama_cpp = Verdict("llama.cpp", problem or None, is_protected, remedy + chats * bool(name))
    if problem:
        return [llama_cpp, Verdict("Ollama", "it runs llama.cpp", is_protected)]
    is_direct = _ollama_reads(tok, folder, config) == name
    remedy = "Import the folder, or the GGUF file." if is_direct else "Import the GGUF file, not the folder."
    return [llama_cpp, Verdict("Ollama", None, is_protected, remedy)]


def _ollama_reads(tok: Tokenizer, folder: Folder, config: Json) -> str | None:
    """The pre-tokenizer that Ollama's own converter picks, if it would also get the ids, framing and template right."""
    steps = steps_of(folder.read_json(names.EXPORT).get("pre_tokenizer"))
    framing = [config.get(f"add_{role}_token") for role in ("bos", "eos")]
    is_whole = len(tok.engine.tokens) == len(tok) and bool(config.get("chat_template")) == bool(
        tok.settings.chat_template
    )
    if is_whole and framing == [bool(tok.before), bool(tok.after)]:
        return _IN_OLLAMA.get("".join(step["pattern"].get("Regex", "") for step in steps if step["type"] == "Split"))
    return None
