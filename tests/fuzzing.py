"""Seeded fuzzers: python -m tests.fuzzing ROUNDS [SEED]. Each input gives the reference's result or a clear error."""

import copy
import json
import random
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import tokenizers

import pragya_tok
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kernel.cutting.splitter import piece_spans
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.cutting.translation import translate
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.ranks import RUST, SINGLE_BYTES
from tests.material import ROOT, TEXTS, edit_json, lists, reference

STORED = ROOT / "tests/stored/format-1"
ATOMS = ["a", "b", " ", "é", r"\s", r"\S", r"\p{L}", r"\d", "[ab]", r"[^a\n]", ".", r"\n", "(?i:s)", r"[\s\S]", r"\."]
ASSERTIONS = [r"(?!\S)", "(?=a)", "(?![ab])", "$", r"\z"]
QUANTIFIERS = [
    "",
    "",
    "",
    "+",
    "*",
    "?",
    "{1,3}",
    "{2}",
    "{2,}",
    "+?",
    "??",
    "*?",
    "{1,2}?",
    "++",
    "?+",
    "*+",
    "{1,2}+",
]
LETTERS = "aaabb  \n1.sSſé中😀"
ODD_VALUES = [None, True, -1, 0, 1.5, 2**40, "", "x", "\ud800", "../x", [], [[]], {}, {"a": None}, float("inf")]
# Every pair of bytes is a token, so that nearly any change to the pieces shows in the ids.
PAIRS = SINGLE_BYTES | {bytes([a, b]): 256 + 256 * a + b for a in set(LETTERS.encode()) for b in set(LETTERS.encode())}


def random_pattern(chance, depth=0):
    def part():
        if chance.random() < 0.1:
            return chance.choice(ASSERTIONS)
        atom = (
            f"(?:{random_pattern(chance, depth + 1)})" if depth < 2 and chance.random() < 0.15 else chance.choice(ATOMS)
        )
        return atom + chance.choice(QUANTIFIERS)

    return "|".join("".join(part() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 3)))


def onig_spans(pattern, text):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "removed", invert=True)
    return [[len(text[:start].encode()), len(text[:end].encode())] for _, (start, end) in split.pre_tokenize_str(text)]


def fuzz_pattern(chance):
    """Returns whether the kernel ran the pattern."""
    pattern = random_pattern(chance)
    if chance.random() < 0.2:
        at = chance.randrange(len(pattern))
        pattern = pattern[:at] + chance.choice([*"()[]{}\\|?*+^-,1", ""]) + pattern[at + chance.randint(0, 1) :]
    texts = ["".join(chance.choices(LETTERS, k=chance.randint(0, 14))) for _ in range(25)]
    try:
        expected = reference(pattern, PAIRS)
        tokenizers.Regex(pattern)
    except Exception:
        with suppress(ValueError):
            compile_pattern(pattern, RUST)
        return False
    with suppress(UnsupportedError):
        splitter = compile_pattern(pattern, ONIGURUMA).splitter
        assert all(piece_spans(splitter, text.encode()).tolist() == onig_spans(pattern, text) for text in texts), (
            pattern
        )
    tok = pragya_tok.load(expected)
    if not tok.warm_up():
        return False
    assert lists(tok.encode_ragged(texts)) == list(map(expected.encode_ordinary, texts)), pattern
    translated = translate(pattern, RUST, ONIGURUMA)
    for text in texts:
        assert tok.engine.pieces(text).tolist() == onig_spans(translated, text), (pattern, text)
        if cut := tok.engine.switch.encoder.find_cut(text, 1, len(text)):
            assert tok.encode(text[:cut]) + tok.encode(text[cut:]) == tok.encode(text), (pattern, text)
    return True


def fuzz_kernel(chance):
    """Pieces around every length at which the kernel changes its way of working; and training on them."""
    letters = chance.choice(["ab", "a", "aé中😀", "\0\xff"])
    tokens = dict.fromkeys(
        "".join(chance.choices(letters, k=chance.choice([2, 2, 3, 5, 16, 300]))).encode() for _ in range(40)
    )
    expected = reference(r"[^ ]+| ", {token: id for id, token in enumerate(dict.fromkeys([*SINGLE_BYTES, *tokens]))})
    tok = pragya_tok.load(expected)
    assert tok.warm_up()
    lengths = [1, 4, 5, 8, 15, 16, 30, 31, 32, 63, 64, 255, 256, 257, 1023, 1025]
    words = ["".join(chance.choices(letters, k=chance.choice(lengths))) for _ in range(60)] + [
        token.decode() for token in tokens
    ]
    texts = [" ".join(chance.choices(words, k=count)) for count in (0, 1, 2, 255, 256, 600)]
    assert lists(tok.encode_ragged(texts)) == list(map(expected.encode_ordinary, texts)) == list(map(tok.encode, texts))
    trained = pragya_tok.train(texts, vocab_size=261)
    assert trained.decode(trained.encode(texts[2]), True) == texts[2]


def mutated_value(chance, value):
    if not value or not isinstance(value, dict | list) or chance.random() < 0.15:
        return chance.choice(ODD_VALUES)
    value = copy.copy(value)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        del value[key]
    elif isinstance(value, dict) and chance.random() < 0.1:
        value[chance.choice(["", "zz", "\ud800", "a b"])] = value.pop(key)
    else:
        value[key] = mutated_value(chance, value[key])
    return value


def damage(chance, path):
    data = path.read_bytes()
    if path.suffix == ".json" and chance.random() < 0.8:
        path.write_text(json.dumps(mutated_value(chance, json.loads(data))))
    else:
        at = chance.choice([chance.randrange(len(data)), max(len(data) - chance.randint(1, 200), 0)])
        path.write_bytes(data[:at] + chance.choice([b"", chance.randbytes(1) + data[at + 1 :], data[at + 3 :]]))


def fuzz_files(chance):
    """Returns whether the damage was refused."""
    source = chance.choice(sorted(STORED.iterdir()))
    with tempfile.TemporaryDirectory() as work:
        folder = Path(
            shutil.copytree(source, Path(work, "copy"), ignore=shutil.ignore_patterns("*.py", "pragya_manifest.json"))
        )
        if "shards" not in source.name and chance.random() < 0.4:  # As another tool would have written it.
            edit_json(folder / "tokenizer_config.json", pragya=None, tokenizer_class=None)
        damage(chance, chance.choice(sorted(folder.iterdir())))
        try:
            if "shards" in source.name:
                shards = pragya_tok.Shards(folder)
                assert sum(map(len, shards)) == shards.token_count == sum(map(len, shards.windows(1)))
                return False
            tok = pragya_tok.load(folder)
            cold = lists(tok.encode_ragged(TEXTS))
            (
                list(map(tok.decode, cold)),
                tok.encode_documents(TEXTS),
                tok.engine.encode_with_offsets(TEXTS[:3], words=True),
            )
        except (ValueError, FileNotFoundError):
            return True
        tok.warm_up()
        assert lists(tok.encode_ragged(TEXTS)) == cold
    return False


def main(rounds, seed=0):
    counts = {}
    for fuzzer, share in ((fuzz_pattern, 1), (fuzz_kernel, 0.05), (fuzz_files, 2)):
        for number in range(seed, seed + int(rounds * share)):
            try:
                counts[fuzzer.__name__] = counts.get(fuzzer.__name__, 0) + bool(fuzzer(random.Random(number)))
            except BaseException:
                print(f"{fuzzer.__name__} fails with seed {number}", file=sys.stderr)
                raise
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
