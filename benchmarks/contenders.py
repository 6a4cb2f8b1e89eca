"""Each contender behind the same few calls. Nothing here imports a library until that contender is chosen."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _rows(ids, offsets):
    return [ids[start:end].tolist() for start, end in pairwise(offsets)]


def _keep_busy(encode, switch):
    """Let the kernel start by itself, as it does for users, on text that teaches its cache nothing."""
    while not (switch.encoder or switch.reason):
        encode(" a" * 200)


def tiktoken_peer(folder):
    """The encoding, which reads no special tokens, and the file's ids for those."""
    import tiktoken

    file = json.loads(Path(folder, "ranks.json").read_text("utf-8"))
    ranks = {bytes.fromhex(token): id for token, id in file["mergeable_ranks"].items()}
    encoding = tiktoken.Encoding("peer", pat_str=file["pat_str"], mergeable_ranks=ranks, special_tokens={})
    return encoding, file["special_tokens"]


def bulk(name, folder):
    """The contender's fastest batch call, and how to read its result as lists of ids (which is not timed)."""
    folder = Path(folder)
    export = str(folder / "peers.json")
    if name == "pragya":
        import pragya_tok

        tok = pragya_tok.load(folder)
        _keep_busy(tok.encode, tok.engine.switch)
        return tok.encode_ragged, lambda result: _rows(*result)
    if name == "tiktoken":
        encoding, _ = tiktoken_peer(folder)
        return lambda texts: encoding.encode_ordinary_batch(texts, num_threads=CORES), list
    if name == "fastokens":
        import fastokens

        call = fastokens.Tokenizer.from_file(export).encode_batch_flat
        return call, lambda result: _rows(np.frombuffer(result[0], np.uint32), np.frombuffer(result[1], np.int64))
    if name == "gigatoken":
        import gigatoken

        return gigatoken.Tokenizer.from_json(Path(export).read_text("utf-8")).encode_batch, lambda rows: rows.tolist()
    if name == "tokie":
        import tokie

        call = tokie.Tokenizer.from_json(export).encode_batch_flat
        return lambda texts: call(texts, False), lambda result: _rows(result[0], [0, *result[1].cumsum().tolist()])
    if name == "sentencepiece":
        import sentencepiece

        model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
        return lambda texts: model.encode(texts, num_threads=CORES), list
    import tokenizers

    library = tokenizers.Tokenizer.from_file(export)
    if name == "tokenizers":
        return lambda texts: [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)], list
    call = library.compile().encode_batch
    return lambda texts: call(texts, add_special_tokens=False), lambda result: [list(row.ids) for row in result]


def single(name, folder):
    """The contender's own call for one text, with no framing, and how to read its result."""
    export = str(Path(folder, "peers.json"))
    if name == "pragya":
        import pragya_tok

        tok = pragya_tok.load(folder).with_settings(framing="none")
        _keep_busy(tok.encode, tok.engine.switch)
        return tok.encode, list
    if name == "gigatoken":
        import gigatoken

        return gigatoken.Tokenizer.from_json(Path(export).read_text("utf-8")).encode, lambda ids: ids.tolist()
    if name == "fastokens":
        import fastokens

        call = fastokens.Tokenizer.from_file(export).encode
    elif name == "tokie":
        import tokie

        call = tokie.Tokenizer.from_json(export).encode
    else:
        import tokenizers

        library = tokenizers.Tokenizer.from_file(export)
        call = (library if name == "tokenizers" else library.compile()).encode
    return lambda text: call(text, add_special_tokens=False).ids, list


def through_transformers(name, folder):
    """A tokenizer with transformers' calling convention."""
    if name == "pragya, no package":
        sys.modules["pragya_tok"] = None
    if name == "fastokens":
        import fastokens

        fastokens.patch_transformers()
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder, trust_remote_code=name.startswith("pragya"))
    if not name.startswith("pragya"):
        tok.sanitize_control_tokens = False  # The folder turns the stock protection on, which is slow.
    if name == "gigatoken":
        import gigatoken

        adapter = gigatoken.Tokenizer(tok).as_hf()
        adapter.padding_side = tok.padding_side
        return adapter
    if name == "pragya":
        _keep_busy(tok, tok._core.engine.switch)
    if name == "accelerate":
        import pragya_tok

        pragya_tok.accelerate(tok, warm_up=True)
    return tok
