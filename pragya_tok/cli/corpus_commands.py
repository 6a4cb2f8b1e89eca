"""`train`, `compare` and `tokenize`."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import pragya_tok
from pragya_tok.cli.options import (
    PATH,
    ManyValued,
    code_option,
    force_option,
    reading_of,
    reading_options,
    summary,
    tokenizer_option,
)
from pragya_tok.cli.terminal import complain, say, table, text_from, visible, write
from pragya_tok.training.presets import DEFAULT_PIECE_MB, PRESETS

_FILES = (
    "FILE is text, Markdown, JSON Lines, JSON, CSV, TSV, Parquet or PDF, as it is or in gzip or zstd; "
    "a folder or a glob; or - for standard input."
)


@click.command(
    help=f"Train a tokenizer on your files.\n\n{_FILES}",
    epilog="\b\nExamples:\n  pragya-tok train corpus/ --out my-tokenizer\n"
    "  pragya-tok train chats.jsonl.gz --out chat-tokenizer --preset chat --vocab-size 50000",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", type=PATH, required=True, metavar="OUT", help="The folder to write.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="pragya", show_default=True)
@click.option("--vocab-size", type=int, metavar="N", help="Special tokens included.  [default: the preset's]")
@click.option(
    "--pattern",
    type=text_from,
    metavar="REGEX_OR_NAME",
    help="How text is split: a regex, or gpt2, cl100k, o200k, llama3, qwen, pragya.  [default: qwen35]",
)
@click.option(
    "--special", "special_tokens", multiple=True, type=text_from, metavar="TOKEN", help="One more special token."
)
@click.option("--speaker-tokens", is_flag=True, help="Add [SELF] and [OTHER].")
@click.option("--piece-mb", type=int, default=DEFAULT_PIECE_MB, show_default=True, help="The cap on distinct pieces.")
@reading_options
@code_option
@force_option
def train(files: tuple[str, ...], out: Path, code: bool, force: bool, **options: Any) -> None:
    from pragya_tok.corpus.joining import texts_in
    from pragya_tok.folder.writing import require_free

    require_free(out, force)
    texts = texts_in(files, reading_of(options), progress=True, skipping=out)
    tok = pragya_tok.train(texts, **options)
    tok.save(out, code=code)
    say(summary(tok, out))


@click.command(
    cls=ManyValued,
    help=f"Measure tokenizers on your text.\n\nEach SOURCE is a file, folder, Hub id or 'byte'. {_FILES}",
    epilog="\b\nExample:\n  pragya-tok compare my-tokenizer openai-community/gpt2 --on hi.txt en.txt --plot chart.png",
)
@click.argument("sources", nargs=-1, metavar="SOURCE...")
@click.option("--on", "files", multiple=True, required=True, metavar="FILE...", help="The text to measure on.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--plot", "chart", type=PATH, metavar="FILE", help="Also draw a chart: .png, .svg or .pdf.")
@reading_options
def compare(
    sources: tuple[str, ...], files: tuple[str, ...], as_json: bool, chart: Path | None, **options: Any
) -> None:
    from pragya_tok import comparison

    if chart and (chart.suffix.lower() not in (".png", ".svg", ".pdf") or not chart.parent.is_dir()):
        raise ValueError(f"Cannot write a chart to {chart}. Name a .png, .svg or .pdf file in a folder that exists.")
    tokenizers = {source: pragya_tok.load(source) for source in sources} or {"example": pragya_tok.load()}
    scores = list(comparison.compare(tokenizers, files, reading_of(options), progress=True))
    rows = [
        ["file", "tokenizer", "tokens", "bytes/token", "tokens/word", "vocabulary used", "unknown", "exact round trips"]
    ]
    for score in scores:
        ratios = ("-" if ratio is None else f"{ratio:.2f}" for ratio in (score.bytes_per_token, score.tokens_per_word))
        quality = [
            f"{score.vocabulary_used:.1%}",
            f"{score.unknown_tokens:,}",
            f"{score.exact_round_trips:,} of {score.documents:,}",
        ]
        rows.append([visible(score.file), visible(score.tokenizer), f"{score.tokens:,}", *ratios, *quality])
    write((json.dumps(list(map(asdict, scores)), indent=2) if as_json else table(rows, left=2)) + "\n")
    if chart:
        comparison.plot(scores, chart)
        complain(f"Wrote {chart}")


@click.command(
    help=f"Turn a corpus into training shards. The same command resumes an interrupted run.\n\n{_FILES}",
    epilog="\b\nExamples:\n  pragya-tok tokenize corpus/ -t my-tokenizer --out shards\n"
    "  pragya-tok tokenize '/data/*.zst' -t my-tokenizer --out /data/shards --ray auto",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@tokenizer_option
@click.option("--out", type=PATH, required=True, metavar="OUT", help="The folder to write.")
@click.option("--format", type=click.Choice(["megatron", "nanogpt", "llmc"]), default="megatron", show_default=True)
@click.option(
    "--boundary",
    type=click.Choice(["bos", "eos"]),
    help="bos before or eos after each document.  [default: by the framing]",
)
@click.option(
    "--allow-special", multiple=True, type=text_from, metavar="TOKEN", help="A special token that the text may spell."
)
@click.option("--workers", type=click.IntRange(1), metavar="N", help="[default: every core]")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster; 'local' starts one.")
@click.option(
    "--shard-mb",
    type=click.FloatRange(0.001),
    metavar="N",
    help="Input for each shard.  [default: 1/64 of it, from 8 to 1024]",
)
@reading_options
def tokenize(files: tuple[str, ...], source: str | None, out: Path, shard_mb: float | None, **options: Any) -> None:
    from pragya_tok.shards.tokenizing import tokenize_corpus

    started, reading, size = time.monotonic(), reading_of(options), int(shard_mb * 2**20) if shard_mb else None
    shards = tokenize_corpus(
        files, pragya_tok.load(source), out, reading=reading, shard_bytes=size, progress=True, **options
    ).shards
    seconds = time.monotonic() - started
    documents, tokens = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
    say(f"Wrote {out}: {documents:,} documents, {tokens:,} tokens, {len(shards):,} shards, in {seconds:.1f} s")
