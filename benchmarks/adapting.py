"""The reference's side of `extend --learn`: python -m benchmarks.adapting SOURCE CORPUS COUNT OUT

It is the toolkit of "Teaching Old Tokenizers New Words" (Purason and others, 2025), used as its README shows.
"""

import json
import sys

from tokenizer_extension.extension import extend_tokenizer
from tokenizer_extension.train_vocab_extension import train_vocab_extension
from transformers import PreTrainedTokenizerFast


def main(source, corpus, count, out):
    # The generic class keeps to tokenizer.json, as ours does.
    tok = PreTrainedTokenizerFast.from_pretrained(source)
    with open(corpus, encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
    options = {"is_sentencepiece": "▁" in tok.get_vocab()}
    learned = train_vocab_extension(tokenizer=tok, corpus=texts, extension_size=int(count), **options)
    tok = extend_tokenizer(
        tok, learned["vocab"], learned["merges"], n_tokens=int(count), keep_added_token_positions=False
    )
    tok.save_pretrained(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
