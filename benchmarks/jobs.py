"""The peers' side of whole jobs: python -m benchmarks.jobs JOB ARGUMENT..."""

import json
import multiprocessing
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.contenders import CORES, tiktoken_peer

VOCAB_SIZE, HELD_OUT = 32_768, 500
_worker = {}


def documents(path):
    with open(path, encoding="utf-8") as file:
        yield from (json.loads(line)["text"] for line in file)


def train(name, corpus, pattern):
    """From texts in memory (or in a plain file, where a trainer takes only that) to a vocabulary, imports included."""
    texts = list(documents(corpus))
    held_out, texts = texts[:HELD_OUT], texts[HELD_OUT:]
    plain = Path(corpus).with_suffix(".train.txt")
    started, encode = time.perf_counter(), None
    if name == "pragya":
        import pragya_tok

        tok = pragya_tok.train(texts, vocab_size=VOCAB_SIZE + 1, pattern=pattern)
        encode = lambda text: tok.encode(text, add_bos=False)  # noqa: E731
    elif name == "rustbpe":
        import rustbpe

        tok = rustbpe.Tokenizer()
        tok.train_from_iterator(iter(texts), VOCAB_SIZE, pattern=pattern)
        encode = tok.encode
    elif name == "tokenizers":
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

        tok = Tokenizer(models.BPE())
        steps = [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
        tok.pre_tokenizer = pre_tokenizers.Sequence(steps)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        tok.train_from_iterator(
            texts, trainers.BpeTrainer(vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False)
        )
        encode = tok.encode
    elif name == "gigatoken":
        import gigatoken

        gigatoken.train_bpe(plain.read_bytes(), VOCAB_SIZE, [])
    else:
        import gigabpe

        gigabpe.train_bpe([str(plain)], VOCAB_SIZE)
    seconds = time.perf_counter() - started
    print("\n" + json.dumps({"seconds": seconds, "tokens": encode and sum(len(encode(text)) for text in held_out)}))


def _start_tiktoken(folder):
    _worker["encoding"], specials = tiktoken_peer(folder)
    _worker["eos"] = specials["<|endoftext|>"]


def _encode_lines(lines):
    encode, eos = _worker["encoding"].encode_ordinary, _worker["eos"]
    return np.array([id for line in lines for id in (*encode(json.loads(line)["text"]), eos)], np.uint16).tobytes()


def tiktoken_shards(corpus, folder, out):
    """The usual script, at its best: the workers parse, and get many lines at a time."""
    Path(out).mkdir()
    pool = multiprocessing.Pool(CORES, _start_tiktoken, (folder,))
    with pool, open(corpus, "rb") as file, Path(out, "all.bin").open("wb") as shard:
        shard.writelines(pool.imap(_encode_lines, iter(lambda: list(islice(file, 64)), [])))


def gigatoken_shards(corpus, folder, out):
    """It reads and parses the file itself, on every core."""
    import awkward
    import gigatoken

    tok = gigatoken.Tokenizer.from_json(Path(folder, "peers.json").read_text("utf-8"))
    rows = tok.encode_files(gigatoken.JsonlFileSource([corpus]))
    ids, ends = awkward.to_numpy(awkward.flatten(rows)), awkward.to_numpy(awkward.num(rows)).cumsum()
    Path(out).mkdir()
    np.insert(ids.astype(np.uint16), ends, tok.encode("<|endoftext|>")[0]).tofile(Path(out, "all.bin"))


def datasets_chats(corpus, folder, out):
    """`datasets.map` at its best: in batches, on every core, with the stock class's protection off."""
    import datasets
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    options = {"return_dict": True, "return_assistant_tokens_mask": True, "sanitize_control_tokens": False}

    def encode(rows):
        encoded = tok.apply_chat_template(rows["messages"], **options)
        return {key: encoded[key] for key in ("input_ids", "assistant_masks")}

    data = datasets.Dataset.from_json(corpus, cache_dir=out)
    table = data.map(encode, batched=True, num_proc=CORES, remove_columns=["messages"]).data
    for name, key, dtype in (("all.bin", "input_ids", np.uint16), ("all.mask", "assistant_masks", bool)):
        with Path(out, name).open("wb") as file:
            file.writelines(chunk.flatten().to_numpy().astype(dtype).data for chunk in table[key].chunks)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
