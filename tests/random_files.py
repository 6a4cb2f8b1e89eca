"""Seeded random `tokenizer.json` files, with every kind of model, stage and added-token flag; and texts for them."""

import io
import json
from functools import cache

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from pragya_tok.formats.patterns import PATTERNS
from tests.conftest import hub_model

PARTS = [
    *"aaabbcAB  \n\t12.,'-()注東é▁ßİΣ한",
    *[
        "e\u0301",
        "\u0301",
        "（注）",
        "(注)",
        "ﬁ",
        "²",
        "\xa0",
        "\u3000",
        "\r\n",
        "\0",
        "\u200b",
        "😀",
        "\u1112\u1161",
        "¨",
    ],
    *["ab", " ab", "the", " the", "'s", "   ", "<s>", "[X]", "<unk>", "<0x41>", "##b", "\u0600", "\ufffd"],
]
ADDED = ["<s>", "[X]", "（注）", "\n", " ", "ab", "AB", " the", "é", "ﬁ", "12", "▁a", "  "]
FAMILIES = ["byte-level", "sentencepiece", "wordpiece", "unigram"]


def random_text(chance, most=12):
    return "".join(chance.choices(PARTS, k=chance.randrange(most)))


@cache
def _precompiled():
    document = json.loads(hub_model("google-t5/t5-small").engine.data)
    return Tokenizer.from_str(json.dumps(document)).normalizer


def _normalizer(chance, family):
    usual = {
        "byte-level": [[], [normalizers.NFC()], [normalizers.NFKC()]],
        "sentencepiece": [
            [],
            [normalizers.Replace(" ", "▁")],
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")],
        ],
        "wordpiece": [[normalizers.BertNormalizer(lowercase=lower)] for lower in (False, True)],
        "unigram": [
            [_precompiled()],
            [_precompiled(), normalizers.Replace(Regex(" {2,}"), " ")],
            [_precompiled(), normalizers.Strip(False, True), normalizers.Replace(Regex(" {2,}"), "▁")],
        ],
    }
    others = [
        *(normalizers.NFC(), normalizers.NFD(), normalizers.NFKC(), normalizers.NFKD(), normalizers.Lowercase()),
        *(normalizers.Strip(), normalizers.StripAccents(), normalizers.Nmt(), normalizers.Replace("ab", "c")),
        *(normalizers.Prepend("▁"), normalizers.BertNormalizer(strip_accents=False), _precompiled()),
    ]
    steps = chance.choice(usual[family]) if chance.random() < 0.7 else chance.sample(others, chance.choice([1, 2]))
    return normalizers.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)


def _pre_tokenizer(chance, family):
    def split(pattern, behavior="isolated"):
        return pre_tokenizers.Split(Regex(pattern), behavior)

    as_bytes = pre_tokenizers.ByteLevel(False, use_regex=False)
    metaspace = pre_tokenizers.Metaspace("▁", chance.choice(["always", "first", "never"]), chance.random() < 0.5)
    choices = {
        "byte-level": [
            [pre_tokenizers.ByteLevel(chance.random() < 0.5)],
            [split(PATTERNS["llama3"]), as_bytes],
            [pre_tokenizers.Digits(chance.random() < 0.5), pre_tokenizers.ByteLevel(False)],
            [split(r"\p{N}{1,3}"), split("[一-龥]+"), split(r" ?\p{L}+|\s+(?!\S)"), as_bytes],
            [pre_tokenizers.Punctuation("contiguous"), split(r"\s?\p{L}+", "merged_with_previous"), as_bytes],
        ],
        "sentencepiece": [[], [metaspace], [pre_tokenizers.Split(" ", "merged_with_previous")]],
        "wordpiece": [[pre_tokenizers.BertPreTokenizer()], [pre_tokenizers.Whitespace()]],
        "unigram": [[metaspace], [pre_tokenizers.WhitespaceSplit(), metaspace]],
    }
    steps = chance.choice(choices[family])
    return pre_tokenizers.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)


def random_model(chance):
    """A SentencePiece `.model`."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([random_text(chance).replace("\0", "") for _ in range(300)]),
        model_writer=(model := io.BytesIO()),
        model_type=chance.choice(["bpe", "unigram"]),
        byte_fallback=(has_bytes := chance.random() < 0.5),
        vocab_size=120 + 256 * has_bytes,
        hard_vocab_limit=False,
        character_coverage=0.98,
        normalization_rule_name=chance.choice(["identity", "identity", "nmt_nfkc", "nfkc_cf"]),
        remove_extra_whitespaces=chance.random() < 0.5,
        add_dummy_prefix=chance.random() < 0.7,
        split_by_whitespace=chance.random() < 0.7,
        user_defined_symbols=chance.sample(["[X]", "ab", "▁▁", "\n", "▁a"], chance.randrange(3)),
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def random_library(chance, family):
    options = {
        "vocab_size": 330 if family == "byte-level" else 120,
        "special_tokens": ["<unk>"],
        "show_progress": False,
    }
    if family == "byte-level":
        model, decoder = models.BPE(ignore_merges=chance.random() < 0.3), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif family == "sentencepiece":
        model = models.BPE(unk_token="<unk>", fuse_unk=chance.random() < 0.7, byte_fallback=chance.random() < 0.7)
        decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        trainer = trainers.BpeTrainer(limit_alphabet=30, max_token_length=5, **options)
    elif family == "wordpiece":
        model = models.WordPiece(unk_token="<unk>", max_input_chars_per_word=chance.choice([6, 100]))
        decoder, trainer = decoders.WordPiece(), trainers.WordPieceTrainer(limit_alphabet=30, **options)
    else:
        model, decoder = models.BPE(unk_token="<unk>"), decoders.Metaspace()
        trainer = trainers.BpeTrainer(limit_alphabet=30, max_token_length=5, **options)
    library = Tokenizer(model)
    library.normalizer, library.pre_tokenizer = _normalizer(chance, family), _pre_tokenizer(chance, family)
    library.decoder = decoder
    texts = [random_text(chance) for _ in range(200)]
    # Half of the vocabularies have no piece that spans two words, as most published ones do.
    library.train_from_iterator(
        texts if chance.random() < 0.5 else [f" {w}" for t in texts for w in t.split()], trainer
    )

    document = json.loads(library.to_str())
    vocab = document["model"]["vocab"]
    if family in ("sentencepiece", "unigram") and chance.random() < 0.8:
        for byte in range(256):
            vocab.setdefault(f"<0x{byte:02X}>", len(vocab))
    if family == "unigram":  # Few distinct scores, so that there are ties.
        pieces = [[piece, -chance.choice([1, 2, 2, 3, 4.1])] for piece in sorted(vocab, key=vocab.get)]
        document["model"] = {"type": "Unigram", "unk_id": 0, "vocab": pieces, "byte_fallback": chance.random() < 0.3}
    library = Tokenizer.from_str(json.dumps(document))
    for content in chance.sample(ADDED, chance.randrange(4)):
        flags = {flag: chance.random() < 0.3 for flag in ("lstrip", "rstrip", "single_word", "normalized", "special")}
        library.add_tokens([AddedToken(content, **flags)])
    if family == "byte-level" and chance.random() < 0.5:
        library.post_processor = processors.ByteLevel(trim_offsets=True)
    return Tokenizer.from_str(library.to_str())
