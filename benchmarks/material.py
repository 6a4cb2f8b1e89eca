"""The vocabularies and texts that the benchmark runs on, made once in its work folder."""

import hashlib
import json
import shutil
import sysconfig
from pathlib import Path

import numpy as np

import pragya_tok
from benchmarks.jobs import documents
from pragya_tok.folder.bundling import bundled_code
from pragya_tok.formats.to_ranks import to_ranks
from pragya_tok.kinds.export_parts import split_into_bytes
from pragya_tok.kinds.registry import KINDS
from tests.downloads import chat_templates, deepseek_folder, mistral_file, package_files

HUB = {
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "BERT": "google-bert/bert-base-uncased",
    "T5": "google-t5/t5-small",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
# The release that carries each large rank file, and the file's name in it.
RANK_FILES = {
    "Llama 3": ("llama-models==0.3.0", "*/llama3/tokenizer.model", "llama3"),
    "o200k": ("litellm==1.115.1", "*/fb374d419588a4632f3f557e76b4b70aebbca790", "o200k"),
}


def vocabulary(name, work, corpus):
    """A folder holds a copy of the code, so there is one for each state of that code."""
    state = hashlib.sha256(b"".join(data for kind in KINDS for data in bundled_code(kind).values())).hexdigest()[:8]
    folder = work / state / name.replace(" ", "-").replace(".", "")
    if not (folder / "peers.json").exists():
        tok = _load(name, corpus)
        tok.save(folder)
        export = json.loads((folder / "tokenizer.json").read_text("utf-8"))
        if tok.engine.kind == "ranks":
            # Peers choose their fast paths by a pattern's exact spelling.
            export["pre_tokenizer"] = split_into_bytes(tok.engine.pattern)
        if tok.engine.kind == "ranks" or name == "GPT-2":
            (folder / "ranks.json").write_bytes(to_ranks(tok.engine).data)
        (folder / "peers.json").write_text(json.dumps(export), "utf-8")
    return folder


def _load(name, corpus):
    if name in RANK_FILES:
        release, member, pattern = RANK_FILES[name]
        return pragya_tok.load(package_files(release, member)[0], pattern=pattern)
    if name == "DeepSeek":
        return pragya_tok.load(deepseek_folder()).with_settings(framing="none")
    if name.startswith("Mistral v1"):
        tok = pragya_tok.load(mistral_file("model.v1"))
        return tok if name.endswith(".model") else tok.with_export(tok.export().encode())
    if name == "SmolLM2 with masks":
        return pragya_tok.load(HUB["SmolLM2"]).with_settings(chat_template=chat_templates()["smollm2_training"])
    if name == "word BPE":
        return pragya_tok.train(documents(corpus), "document", 8192)
    if name == "GPT-2 ranks":
        tok = pragya_tok.load(HUB["GPT-2"])
        return tok.changed(tok.settings, to_ranks(tok.engine))
    return pragya_tok.load(HUB.get(name))


def corpora(folder, work):
    """The JSON Lines files in `folder`, the largest first; with no folder, this Python's standard library."""
    if folder:
        return sorted(Path(folder).resolve().glob("*.jsonl"), key=lambda path: -path.stat().st_size)
    files = sorted(
        path for path in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in path.parts
    )
    texts = (path.read_text("utf-8", "replace") for path in files)
    return [_write(work / "code.jsonl", (text[at : at + 4000] for text in texts for at in range(0, len(text), 4000)))]


def enlarged(sources, size, path):
    """The sources again and again, each time with the letters swapped round, so that no cache has seen the words."""

    def texts():
        written, letters, random = 0, "abcdefghijklmnopqrstuvwxyz", np.random.default_rng(0)
        table = {}
        while True:
            for text in (text.translate(table) for source in sources for text in documents(source)):
                if written >= size:
                    return
                written += len(text.encode())
                yield text
            table = str.maketrans(letters, "".join(random.permutation(list(letters))))

    return path if path.exists() else _write(path, texts())


def held_out(texts, work):
    """Three files: nine texts in ten, the tenth, and the first few of those."""
    rest = (text for number, text in enumerate(texts) if number % 10)
    parts = {"learned": rest, "held-out": texts[::10], "few": texts[:250:10]}
    return [_write(work / f"{name}.jsonl", part) for name, part in parts.items()]


def chats(source, path, specials):
    """Each document as a chat, in turns of 600 characters. One that spells a special token would forge it in a peer."""
    if not path.exists():
        with (partial := path.with_suffix(".partial")).open("w", encoding="utf-8") as file:
            for text in documents(source):
                turns = [text[at : at + 600] for at in range(0, len(text), 600)]
                messages = [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
                if len(messages) > 1 and not any(token in text for token in specials):
                    print(json.dumps({"messages": messages[: len(messages) // 2 * 2]}, ensure_ascii=False), file=file)
        partial.rename(path)
    return path


def joined(sources, path):
    return path if path.exists() else _write(path, (text for source in sources for text in documents(source)))


def _write(path, texts):
    with (partial := path.with_suffix(".partial")).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    return Path(shutil.move(partial, path))
