"""Race pragya-tok against its peers, and print Markdown tables. See docs/performance.md for the method."""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import pragya_tok
from benchmarks import material, report
from benchmarks.jobs import HELD_OUT, documents
from benchmarks.memory import whole_process
from pragya_tok.formats.patterns import PATTERNS

WORK = Path(__file__).resolve().parent.parent / ".benchmark"
COMMAND = Path(sys.executable).with_name("pragya-tok")
BULK = ("tiktoken", "fastokens", "gigatoken", "tokenizers 1", "tokenizers")
ADAPTERS = ("stock", "fastokens", "gigatoken")
EVERY_PEER = ("tokenizers", "tokenizers 1", "fastokens", "gigatoken", "tokie")
FAMILIES = ("DeepSeek", "Mistral v1", "BERT", "XLM-R", "T5")
# By group: the call, the vocabulary and the peers. The first peer's ids are the reference.
ROWS = {
    "ragged": [("ragged", vocabulary, BULK) for vocabulary in ("example", "GPT-2", "Llama 3", "o200k")],
    "lists": [("lists", "GPT-2", ADAPTERS)],
    "padded": [("padded", "GPT-2", ADAPTERS)],
    "prompt": [("prompt", "GPT-2", ADAPTERS)],
    "decode": [("decode", "GPT-2", ADAPTERS)],
    "offsets": [("offsets", "GPT-2", ADAPTERS)],
    "chat": [("chat", "SmolLM2", ADAPTERS)],
    "string": [("one string", "GPT-2", ("fastokens", "gigatoken", "tokenizers 1"))],
    "no-package": [("lists", vocabulary, ("stock",)) for vocabulary in ("GPT-2 ranks", "GPT-2")],
    "families": [("ragged", vocabulary, EVERY_PEER) for vocabulary in FAMILIES],
    "family-prompts": [("encode", vocabulary, EVERY_PEER) for vocabulary in FAMILIES],
    "family-offsets": [("offsets", vocabulary, ("stock",)) for vocabulary in FAMILIES],
    "accelerate": [
        (call, vocabulary, ("stock",)) for call in ("lists", "prompt") for vocabulary in ("GPT-2", *FAMILIES)
    ],
    "kinds": [("ragged", "word BPE", ("tokenizers",)), ("ragged", "Mistral v1 .model", ("sentencepiece", "gigatoken"))],
}
HEADLINE = ("GPT-2", "Llama 3", "o200k", *FAMILIES)
OURS = {"no-package": "pragya, no package", "accelerate": "accelerate"}


def python_for(name):
    own = {"tokenizers 1": ".venv-tokenizers1", "extension": ".venv-extension"}.get(name)
    return WORK.parent / own / "bin/python" if own else sys.executable


def race(group, call, vocabulary, peers, corpora, repeats):
    folder = material.vocabulary(vocabulary, WORK, corpora[0])
    runs = {name: [] for name in (OURS.get(group, "pragya"), *peers)}
    row = report.Row(f"{call}, {vocabulary}" + f", {group}" * (group in OURS), runs, reference=peers[0])
    for repeat in range(repeats):
        for name, results in runs.items():
            if repeat and name in peers and row.is_far_behind(name):
                continue
            command = [python_for(name), "-m", "benchmarks.calls", call, name, folder, *corpora]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode and name not in peers:
                raise SystemExit(done.stderr)
            results += [] if done.returncode else [json.loads(done.stdout.splitlines()[-1])]
    return row


def timed(commands, repeats, before=lambda: None):
    """For each command: the median seconds, the largest peak of memory, and every output."""
    runs = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            before()
            runs[name].append(whole_process(command))
    return {
        name: (median(run[0] for run in each), max(run[1] for run in each), [run[2] for run in each])
        for name, each in runs.items()
    }


def start_up(corpora, repeats):
    for vocabulary in ("example", "GPT-2", "o200k"):
        folder = str(material.vocabulary(vocabulary, WORK, corpora[0]))
        stock = (
            f"from transformers import AutoTokenizer as A; A.from_pretrained({folder!r}, trust_remote_code=False)('hi')"
        )
        commands = {
            "pragya-tok encode": [COMMAND, "encode", "-t", folder, "hi"],
            "load and encode": [sys.executable, "-c", f"import pragya_tok; pragya_tok.load({folder!r}).encode('hi')"],
            "stock": [sys.executable, "-c", stock],
        }
        report.jobs(f"Start-up, {vocabulary}", timed(commands, repeats))


def measured(measure, folder, corpus, **env):
    command = [sys.executable, "-m", "benchmarks.process", measure, folder, corpus]
    return json.loads(subprocess.run(command, env=os.environ | env, capture_output=True, check=True).stdout)


def fresh_process(corpora, repeats):
    """The first vocabulary meets an empty cache. Each of the others finds the compiled code, but not its tables."""
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for vocabulary in ("example", "GPT-2", "o200k", *FAMILIES):
            folder = material.vocabulary(vocabulary, WORK, corpora[0])
            first, *later = (measured("fresh", folder, corpora[0], PRAGYA_TOK_CACHE=cache) for _ in range(1 + repeats))
            seconds = [*first.values(), *(median(run[key] for run in later) for key in first)]
            rows.append([vocabulary, *(f"{value:.3f}" for value in seconds)])
    header = [f"{which} process, {key}" for which in ("first", "later") for key in first]
    report.table("A fresh process with no warm_up()", ["seconds", *header], rows)


def under_gil(corpora, repeats):
    folder = material.vocabulary("GPT-2", WORK, corpora[0])
    shares = [median(measured("under_gil", folder, corpus) for _ in range(repeats)) for corpus in corpora]
    report.table("encode_ragged under the GIL", [path.stem for path in corpora], [[f"{share:.1%}" for share in shares]])


def huge_string(corpora, repeats):
    """All of the corpora as one text."""
    race("huge-string", *ROWS["string"][0], [material.joined(corpora, WORK / "all.jsonl")], repeats).print()


def training(corpora, repeats):
    corpus = shutil.copy(corpora[0], WORK / "train.jsonl")
    corpus.with_suffix(".train.txt").write_text("".join(list(documents(corpus))[HELD_OUT:]), "utf-8")
    names = ("pragya", "rustbpe", "tokenizers", "gigatoken", "gigabpe")
    results = timed(
        {name: [sys.executable, "-m", "benchmarks.jobs", "train", name, corpus, PATTERNS["gpt2"]] for name in names},
        repeats,
    )
    inner = {name: [json.loads(out.splitlines()[-1]) for out in outputs] for name, (_, _, outputs) in results.items()}
    seconds = {
        name: (median(run["seconds"] for run in inner[name]), peak, None) for name, (_, peak, _) in results.items()
    }
    tokens = {name: f"{runs[0]['tokens']:,} held-out tokens" for name, runs in inner.items() if runs[0]["tokens"]}
    report.jobs(f"Training 32,768 tokens on {corpora[0].name}", seconds, tokens)
    large = material.enlarged(corpora[:1], 10 * corpus.stat().st_size, WORK / "train-tenfold.jsonl")
    command = [COMMAND, "train", "--out", WORK / "trained", "--force", "--vocab-size", 32768]
    report.jobs("pragya-tok train", timed({"that file": [*command, corpus], "ten times as much": [*command, large]}, 1))


def extending(corpora, repeats):
    """Each learns 2,000 tokens for SmolLM2. One document in ten is held out, and our summary reads a few of those."""
    source, outs = (
        material.vocabulary("SmolLM2", WORK, corpora[0]),
        {name: WORK / name for name in ("ours", "reference")},
    )
    pragya_tok.load(source).warm_up()
    every = [text for corpus in corpora for text in documents(corpus)]
    korean = [text for text in every if len(re.findall("[가-힣]", text)) > len(text) / 10]
    for name, texts in {"Korean": korean, **{path.stem: list(documents(path)) for path in corpora}}.items():
        if not texts:
            continue
        learned, held, few = material.held_out(texts, WORK)
        options = ["--learn", learned, "--add", 2000, "--on", few, "--force"]
        commands = {
            "pragya": [COMMAND, "extend", source, outs["ours"], *options],
            "tokenizer-extension": [
                python_for("extension"),
                "-m",
                "benchmarks.adapting",
                source,
                learned,
                2000,
                outs["reference"],
            ],
        }
        ours, reference = ({name: command} for name, command in commands.items())
        results = timed(ours, repeats) | timed(reference, 1)
        tokens = [
            len(pragya_tok.load(path / "tokenizer.json").encode_ragged(documents(held)).ids)
            for path in (source, *outs.values())
        ]
        notes = {
            name: f"{tokens[0]:,} held-out tokens become {count:,}"
            for name, count in zip(commands, tokens[1:], strict=True)
        }
        report.jobs(f"Learning 2,000 tokens from {learned.stat().st_size / 1e6:.1f} MB: {name}", results, notes)


def race_to_shards(title, corpus, folder, peers, repeats):
    """`peers` are functions of jobs.py, by label. The first is slow, runs once, and gives the reference bytes."""
    out = WORK / "shards"
    commands = {"pragya": [COMMAND, "tokenize", corpus, "-t", folder, "--out", out]}
    commands |= {
        name: [sys.executable, "-m", "benchmarks.jobs", job, corpus, folder, out] for name, job in peers.items()
    }
    pragya_tok.load(folder).warm_up()  # The kernel is compiled once for each install, not for each job.
    results, digests, reference = {}, {}, next(iter(peers))
    for name, command in commands.items():
        runs = 1 if name == reference else repeats
        results |= timed({name: command}, runs, lambda: shutil.rmtree(out, ignore_errors=True))
        digest = hashlib.sha256()
        for path in (*sorted(out.glob("*.bin")), *sorted(out.glob("*.mask"))):
            digest.update(path.read_bytes())
        digests[name] = digest.digest()
    notes = {name: "same bytes" if digest == digests[reference] else "other bytes" for name, digest in digests.items()}
    report.jobs(f"{title} from {corpus.stat().st_size / 1e6:,.0f} MB of JSON Lines", results, notes)
    shutil.rmtree(out)


def sharding(corpora, repeats):
    corpus = material.enlarged(corpora, 10**9, WORK / "gigabyte.jsonl")
    peers = {"tiktoken script": "tiktoken_shards", "gigatoken script": "gigatoken_shards"}
    race_to_shards("Shards", corpus, material.vocabulary("GPT-2", WORK, corpora[0]), peers, repeats)


def sharding_chats(corpora, repeats):
    folder = material.vocabulary("SmolLM2 with masks", WORK, corpora[0])
    for size in (10**8, 5 * 10**8):
        texts = material.enlarged(corpora, size, WORK / f"{size}.jsonl")
        corpus = material.chats(texts, WORK / f"chats-{size}.jsonl", pragya_tok.load(folder).special_ids)
        race_to_shards("Chat shards with masks", corpus, folder, {"datasets.map": "datasets_chats"}, repeats)


def sharding_tenfold(corpora, repeats):
    corpus, out = material.enlarged(corpora, 10**9, WORK / "gigabyte.jsonl"), WORK / "shards"
    with (large := WORK / "tenfold.jsonl").open("wb") as file:
        for _ in range(10):
            with corpus.open("rb") as source:
                shutil.copyfileobj(source, file)
    command = [COMMAND, "tokenize", large, "-t", material.vocabulary("GPT-2", WORK, corpora[0]), "--out", out]
    report.jobs(
        "Shards from ten times that", timed({"pragya": command}, 1, lambda: shutil.rmtree(out, ignore_errors=True))
    )
    large.unlink(), shutil.rmtree(out)


JOBS = {
    "start-up": start_up,
    "fresh": fresh_process,
    "gil": under_gil,
    "huge-string": huge_string,
    "train": training,
    "extend": extending,
    "shards": sharding,
    "chat-shards": sharding_chats,
    "shards-tenfold": sharding_tenfold,
}


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("corpus", nargs="?", help='a folder of JSON Lines files with a "text" field')
    parser.add_argument("--only", nargs="+", choices=[*ROWS, *JOBS], default=[*ROWS, *JOBS][:-1])
    parser.add_argument("--vocabulary", nargs="+", help="only the rows with these vocabularies")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="where to draw the ratios; headline.png goes beside it")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    corpora, rows = material.corpora(options.corpus, WORK), []
    for group in options.only:
        if group in JOBS:
            JOBS[group](corpora, options.repeats)
        for row in ROWS.get(group, ()):
            if options.vocabulary and row[1] not in options.vocabulary:
                continue
            rows.append(race(group, *row, corpora, options.repeats))
            rows[-1].print()
    if options.chart:
        report.chart([row for row in rows if len(row.runs) > 2], options.chart)
        bulk = [row for row in rows if row.title.removeprefix("ragged, ") in HEADLINE]
        if bulk:
            report.headline(bulk, options.chart.with_name("headline.png"))


if __name__ == "__main__":
    main()
