"""The main job: convert GPT-2's tokenizer, generate with it through transformers, and race tiktoken."""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import tiktoken
from transformers import AutoTokenizer, logging, pipeline

import pragya_tok
from pragya_tok.runtime.threads import thread_count

SOURCE, MODEL = "openai-community/gpt2", "distilbert/distilgpt2"
PROMPTS = ["Hello", "The best way to learn a new language is", "In 2027, tokenizers"]


def complete(tokenizer):
    generate = pipeline("text-generation", MODEL, tokenizer=tokenizer, device="cpu")
    results = generate(PROMPTS, batch_size=len(PROMPTS), max_new_tokens=12, do_sample=False)
    return [result[0]["generated_text"] for result in results]


def compare_completions(folder):
    ours = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    stock = AutoTokenizer.from_pretrained(SOURCE, padding_side="left", pad_token=ours.pad_token)
    print("\nStarting the kernel (the first time, this compiles it)")
    if not ours.warm_up():
        sys.exit("The kernel did not start.")
    print(f"{MODEL} completes a left-padded batch through {type(ours).__name__}, on the kernel:")
    texts = complete(ours)
    print("\n".join(f"  {text!r}" for text in texts))
    if texts != complete(stock):
        sys.exit("The stock tokenizer gives other text.")
    print("The stock tokenizer gives the same text.")


def race(folder):
    files = sorted(
        path for path in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in path.parts
    )
    texts = [path.read_text("utf-8", "replace") for path in files[:800]]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    file = json.loads(Path(folder, "pragya.tokenizer.json").read_text("utf-8"))
    ranks = {bytes.fromhex(token): id for token, id in file["mergeable_ranks"].items()}
    reference = tiktoken.Encoding("gpt2", pat_str=file["pat_str"], mergeable_ranks=ranks, special_tokens={})
    tok = pragya_tok.load(folder)
    tok.warm_up()

    started = time.perf_counter()
    encoded = tok.encode_ragged(texts)
    middle = time.perf_counter()
    expected = reference.encode_ordinary_batch(texts, num_threads=thread_count())
    ours, theirs = megabytes / (middle - started), megabytes / (time.perf_counter() - middle)
    if [row.tolist() for row in encoded.rows()] != expected:
        sys.exit("tiktoken gives other ids.")
    print(f"\n{megabytes:.1f} MB of Python source, {thread_count()} threads, the same {len(encoded.ids):,} ids:")
    print(f"  pragya-tok {ours:6.0f} MB/s\n  tiktoken   {theirs:6.0f} MB/s\n  {ours / theirs:.1f} times as fast")


def main():
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        folder = str(Path(work, "gpt2-ranks"))
        print(f"$ pragya-tok convert {SOURCE} gpt2-ranks --to pragya", flush=True)
        subprocess.run(
            [sys.executable, "-m", "pragya_tok", "convert", SOURCE, "gpt2-ranks", "--to", "pragya"],
            cwd=work,
            check=True,
        )
        print("  files:", ", ".join(sorted(path.name for path in Path(folder).iterdir())))
        compare_completions(folder)
        race(folder)


if __name__ == "__main__":
    main()
