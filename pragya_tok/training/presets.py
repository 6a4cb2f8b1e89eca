"""The presets of `train`."""

from dataclasses import dataclass, field

DEFAULT_PIECE_MB = 20


@dataclass(frozen=True)
class Preset:
    kind: str
    size: int
    specials: tuple[str, ...]
    framing: str
    config: dict[str, object] = field(default_factory=dict)
    template: str | None = None  # a file of hub_files/chat_templates
    writes_meta: bool = False


_TURNS = [f"<|{name}_{end}|>" for name in ("user", "assistant", "python", "output") for end in ("start", "end")]
_REASONING = (
    "<pad> <bos> <eos> <mask> <think> </think> <tool> </tool> <result> "
    "<mem_write> <mem_read> <mem_kv> <mem_evict> <unk>"
)

PRESETS = {
    "pragya": Preset("ranks", 12_288, ("<|bos|>",), "bos"),
    "chat": Preset(
        "ranks",
        32_768,
        ("<|bos|>", *_TURNS, "<|pad|>", *(f"<|reserved_{number}|>" for number in range(16))),
        "bos",
        {
            "eos_token": "<|assistant_end|>",
            "pad_token": "<|pad|>",
            "unk_token": None,
            "model_max_length": None,
            "split_special_tokens": False,
        },
        template="pragya.jinja",
    ),
    "reasoning": Preset("tokenizer.json", 32_768, tuple(_REASONING.split()), "none", writes_meta=True),
    "dialogue": Preset(
        "tokenizer.json",
        16_000,
        ("[PAD]", "[UNK]", "[CLS]", "[SEP]"),
        "both",
        {"cls_token": "[CLS]", "sep_token": "[SEP]"},
    ),
    "document": Preset(
        "word-bpe", 1_024, ("<pad>", "<unk>", "<bos>", "<eos>", "<doc>", "<query>", "<ans>", "<sep>"), "none"
    ),
    "sentencepiece": Preset("sentencepiece", 16_000, ("<unk>", "<s>", "</s>", "<pad>"), "bos"),
}
