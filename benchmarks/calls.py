"""Time one call of one contender, in this process: python -m benchmarks.calls CALL CONTENDER FOLDER CORPUS...

Each corpus gets a new tokenizer. Its first documents are only checked; the next are timed in small batches, and the
rest in large ones. No document is read twice.
"""

import hashlib
import json
import sys
import time
from pathlib import Path

from benchmarks import contenders
from benchmarks.memory import resident_mb

CHECKED, SMALL_SHARE = 100, 800
SMALL, LARGE = 8, 1000
PROMPT, LONG_PROMPT, TURN = 80, 1000, 400
# A slow contender is stopped after this many seconds of a cell; its rate has settled by then.
PATIENCE = 0.6
CODE = 'vector<int> a; if (a[{0}] < b || b > {0}) cout << "<p>" |> f;'


def batches(documents, size):
    return [documents[at : at + size] for at in range(0, len(documents), size)]


def cut(documents, length, most):
    return [text[at : at + length] for text in documents[:most] for at in range(0, len(text), length)]


def chats(documents, size):
    """Every turn also holds a line of code, with the characters that control tokens are made of."""
    texts = (f"{text}\n{CODE.format(n)}" for n, text in enumerate(cut(documents, TURN, 4000)))
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return batches(turns, 4 if size == SMALL else 200)


def size_of(value):
    if isinstance(value, str):
        return len(value.encode())
    return size_of(value["content"]) if isinstance(value, dict) else sum(map(size_of, value))


def prepared(call, name, folder):
    """The function to time, how to read its result, and how to make its inputs with their sizes."""

    def sized(make):
        return lambda documents, size: ((item, size_of(item)) for item in make(documents, size))

    if call == "ragged":
        return *contenders.bulk(name, folder), sized(batches)
    if call == "one string":
        encode, read = contenders.bulk(name, folder)
        return lambda text: encode([text]), read, sized(lambda texts, size: map("".join, batches(texts, size**2)))
    prompts = sized(lambda texts, size: cut(texts, PROMPT if size == SMALL else LONG_PROMPT, 4000))
    if call == "encode":
        return *contenders.single(name, folder), prompts
    tok = contenders.through_transformers(name, folder)
    if call == "lists":
        return tok, lambda result: result["input_ids"], sized(batches)
    if call == "padded":
        options = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "np"}
        return lambda texts: tok(texts, **options), lambda result: result["input_ids"].tolist(), sized(batches)
    if call == "prompt":
        return tok, lambda result: result["input_ids"], prompts
    if call == "offsets":
        return (
            lambda texts: tok(texts, return_offsets_mapping=True),
            lambda result: result["offset_mapping"],
            sized(batches),
        )
    if call == "chat":
        return lambda chat: tok.apply_chat_template(chat, return_dict=False), list, sized(chats)

    encode, read = contenders.bulk("pragya", folder)
    return (
        tok.batch_decode,
        list,
        lambda texts, size: ((read(encode(b)), size_of(b)) for b in batches(texts[:4000], size)),
    )


def rate(function, inputs):
    seconds = size = 0
    for item, length in inputs:
        started = time.perf_counter()
        function(item)
        seconds, size = seconds + time.perf_counter() - started, size + length
        if seconds > PATIENCE:
            break
    return size / seconds / 1e6


def main(call, name, folder, *corpora):
    results = {}
    for corpus in map(Path, corpora):
        with corpus.open(encoding="utf-8") as file:
            documents = [json.loads(line)["text"] for line in file]
        before = resident_mb()
        function, read, inputs = prepared(call, name, folder)
        checked = [read(function(item)) for item, _ in inputs(documents[:CHECKED], SMALL)]
        results[corpus.stem] = {
            "check": hashlib.sha256(json.dumps(checked).encode()).hexdigest(),
            "small": rate(function, inputs(documents[CHECKED:SMALL_SHARE], SMALL)),
            "large": rate(function, inputs(documents[SMALL_SHARE:], LARGE)),
            # The peak of the first corpus, when the process has held nothing else.
            "mb": resident_mb(peak=True) - before if not results else 0,
        }
        del documents, function, read, inputs
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
