"""Text and vocabularies that the tests share."""

import json
import os
import random
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import tiktoken

ROOT = Path(__file__).parent.parent
GOLDEN = ROOT / "tests/golden"
STORED = ROOT / "tests/stored"
EXAMPLE = ROOT / "hub_files/pragya.tokenizer.json"
TEMPLATE = (ROOT / "hub_files/chat_templates/pragya.jinja").read_text("utf-8")
KINDS = ["ranks", "tokenizer.json", "word-bpe", "sentencepiece", "bytes"]

GPT2, BERT, ROBERTA = "openai-community/gpt2", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"
SMOLLM, T5, XLMR = "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small", "FacebookAI/xlm-roberta-base"
DISTILGPT2 = "distilbert/distilgpt2"

SENTENCES = [
    "The river rose overnight, and by morning we'd moved 1,250 sacks of rice uphill.",
    "रात भर नदी बढ़ती रही, और सुबह तक हमने चावल की बोरियाँ ऊपर पहुँचा दीं।",
    "রাতভর নদীর জল বাড়ল, সকালে আমরা চালের বস্তা সরালাম।",
    "இரவு முழுவதும் ஆறு உயர்ந்தது, காலையில் அரிசி மூட்டைகளை நகர்த்தினோம்.",
    "แม่น้ำขึ้นสูงตลอดคืน ตอนเช้าเราจึงขนกระสอบข้าวขึ้นเนิน",
    "河水一夜之间涨了起来，天亮前我们把一千多袋大米搬上了山坡。",
    "川は一晩で増水し、朝までに米袋を丘の上へ運びました。",
    "밤새 강물이 불어서 아침까지 쌀자루를 언덕 위로 옮겼습니다.",
    "За ночь река поднялась, и к утру мы перенесли мешки с рисом на холм.",
    "Το ποτάμι φούσκωσε τη νύχτα και μεταφέραμε τα σακιά στον λόφο.",
    "ارتفع النهر ليلًا، ونقلنا ١٢٥٠ كيسًا من الأرز إلى التل.",
    "הנהר עלה בלילה, ועד הבוקר העברנו את שקי האורז לגבעה.",
    "Nước sông dâng suốt đêm, đến sáng người Việt đã chuyển hết gạo lên đồi.",
    "Über Nacht stieg der Fluß; naïve Gäste tranken Café, cafe\u0301.",
    "👩\u200d👩\u200d👧 🇮🇳 emoji, a real \ufffd, and 𝔪𝔞𝔱𝔥",
]
HINDI, KOREAN = SENTENCES[1], SENTENCES[7]
AWKWARD = ["", " ", "  two  spaces ", "tab\tand\r\nCRLF\n\n\n    indent", "a , b ' c", "IT'LL be 1234567", "x" * 300]
TEXTS = SENTENCES + AWKWARD


@cache
def prose():
    """About 700 kB of English and code that comes with Python, and the sentences in many orders."""
    library = Path(sysconfig.get_path("stdlib"))
    code = [(library / name).read_text("utf-8") for name in ("argparse.py", "difflib.py", "textwrap.py")]
    shuffler, words = random.Random(0), " ".join(SENTENCES).split()
    mixed = [" ".join(shuffler.choices(words, k=60)) for _ in range(60)]
    long = [topics[name] for name in sorted(topics)][:50] + code
    return [text[at : at + 3000] for text in long for at in range(0, len(text), 3000)] + mixed


def made_up(sentence, count, seed=0):
    """Documents in a sentence's script: its words, and others made of bits of them, some far commoner than the rest."""
    chance, words = random.Random(0), sentence.split()
    words += ["".join(chance.choice(words)[at : at + 2] for at in range(3)) for _ in range(2000)]
    weights, chance = [1 / rank for rank in range(1, len(words) + 1)], random.Random(seed)
    return [" ".join(chance.choices(words, weights, k=50)) for _ in range(count)]


def corpus_files():
    """Set PRAGYA_TEST_CORPUS to a folder of JSON Lines files, to check exactness on all of them too."""
    folder = os.environ.get("PRAGYA_TEST_CORPUS")
    return sorted(Path(folder).glob("*.jsonl")) if folder else []


def every_character(step=1):
    return "".join(chr(point) for point in range(0, 0x110000, step) if not 0xD800 <= point < 0xE000)


def golden(name):
    return json.loads((GOLDEN / name).read_text("utf-8"))


def example_file():
    return json.loads(EXAMPLE.read_text("utf-8"))


@cache
def example_ranks():
    return {bytes.fromhex(token): id for token, id in example_file()["mergeable_ranks"].items()}


def reference(pattern=None, ranks=None, specials=None):
    pattern, ranks = pattern or example_file()["pat_str"], ranks or example_ranks()
    return tiktoken.Encoding("reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials or {})


def lists(ragged):
    return [row.tolist() for row in ragged.rows()]


def write_json(path, value):
    path.write_text(json.dumps(value), "utf-8")
    return path


def write_lines(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_text("utf-8")) | changes)


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
