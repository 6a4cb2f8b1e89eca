"""`train`, `compare` and `tokenize`."""

import json
import shlex
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from pragya_tok.cli.terminal import complain, counted, say, table, text_from, visible, write
from pragya_tok.training.presets import DEFAULT_PIECE_MB, PRESETS

if TYPE_CHECKING:
    from pragya_tok.comparison import Score

_FILES = (
    "FILE is text, Markdown, JSON Lines, JSON, CSV, TSV, Parquet, Arrow or PDF, as it is or in gzip, zstd, xz or "
    "bzip2; a folder or a glob; or - for standard input."
)
_MOST_FILES_SHOWN = 12


def _chart_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def checked(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path and (path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir()):
            raise ValueError(f"Cannot write a chart to {path}. Name a .png, .svg or .pdf file in a folder that exists.")
        return path

    return click.option("--plot", "chart", type=PATH, callback=checked, metavar="FILE", help=help)


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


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
@click.option(
    "--weight",
    "weights",
    multiple=True,
    metavar="FILE=W",
    help="Count a file, folder or glob W times, such as 5 or 0.2.",
)
@_chart_option("Draw bytes per token against vocabulary size: .png, .svg or .pdf.")
@click.option("--piece-mb", type=int, default=DEFAULT_PIECE_MB, show_default=True, help="The cap on distinct pieces.")
@reading_options
@code_option
@force_option
def train(
    files: tuple[str, ...],
    weights: tuple[str, ...],
    out: Path,
    chart: Path | None,
    code: bool,
    force: bool,
    **options: Any,
) -> None:
    from pragya_tok.folder.writing import require_free
    from pragya_tok.training.from_files import parsed_weights, plot_sizes, train_on_files

    require_free(out, force)
    reading = reading_of(options)
    tok, samples = train_on_files(files, parsed_weights(weights), reading, out, **options)
    tok.save(out, code=code)
    rows = [["input", "measured on", "weight", "bytes/token"]]
    for sample in samples:
        text = "held-out text" if sample.is_held_out else "training text"
        rows.append([visible(sample.label), text, f"{sample.weight:g}", _ratio(sample.bytes_per_token(tok.engine))])
    say(f"{summary(tok, out)}\n\n{table(rows, left=2)}\n")
    if chart:
        plot_sizes(tok, samples, chart)
        say(f"Wrote {chart}")
    say(f"Next: pragya-tok show -t {shlex.quote(str(out))} 'Some text'")


@click.command(
    cls=ManyValued,
    help=f"Measure tokenizers on your text.\n\nEach SOURCE is a file, folder, Hub id or 'byte'. {_FILES}",
    epilog="\b\nExample:\n  pragya-tok compare my-tokenizer openai-community/gpt2 --on hi.txt en.txt --plot chart.png",
)
@click.argument("sources", nargs=-1, metavar="SOURCE...")
@click.option("--on", "files", multiple=True, required=True, metavar="FILE...", help="The text to measure on.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@_chart_option("Also draw a chart: .png, .svg or .pdf.")
@reading_options
def compare(
    sources: tuple[str, ...], files: tuple[str, ...], as_json: bool, chart: Path | None, **options: Any
) -> None:
    from pragya_tok import comparison

    tokenizers = {source: pragya_tok.load(source) for source in sources} or {"example": pragya_tok.load()}
    scores, totals = comparison.compare(tokenizers, files, reading_of(options), progress=True)
    write((json.dumps(list(map(asdict, scores)), indent=2) if as_json else _comparison(scores, totals)) + "\n")
    if chart:
        comparison.plot(scores, chart)
        complain(f"Wrote {chart}")


def _comparison(scores: list["Score"], totals: list["Score"]) -> str:
    """A column for each tokenizer."""
    by_file = [scores[at : at + len(totals)] for at in range(0, len(scores), len(totals))]
    rows = [
        ["", *(visible(total.tokenizer) for total in totals)],
        ["vocabulary size", *(f"{total.vocab_size:,}" for total in totals)],
        ["bytes per token (more is better)"],
        *(
            [f"  {visible(row[0].file)}", *(_ratio(score.bytes_per_token) for score in row)]
            for row in (*by_file[:_MOST_FILES_SHOWN], totals)
        ),
        ["tokens", *(f"{total.tokens:,}" for total in totals)],
        ["tokens per word", *(_ratio(total.tokens_per_word) for total in totals)],
        ["vocabulary used", *(f"{total.vocabulary_used:.1%}" for total in totals)],
        ["unknown tokens", *(f"{total.unknown_tokens:,}" for total in totals)],
        ["exact round trips", *(f"{total.exact_round_trips:,} of {total.documents:,}" for total in totals)],
    ]
    more = len(by_file) - _MOST_FILES_SHOWN
    return table(rows, left=1) + f"\nThe total includes {counted(more, 'more file')}; --json lists all." * (more > 0)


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
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, max_open=True),
    default=0,
    metavar="FRACTION",
    help="Hold out this share of the documents, such as 0.005.",
)
@click.option(
    "--chats",
    type=click.Choice(["masked", "unmasked", "joined"]),
    help="Render chats with the assistant's mask, or without; or only join their texts.  "
    "[default: masked, if there is a chat template]",
)
@click.option("--skip-bad", is_flag=True, help="Go on past bad records, and list them in OUT.")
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
    from pragya_tok.shards.manifest import SKIPPED
    from pragya_tok.shards.tokenizing import tokenize_corpus

    started, reading, size = time.monotonic(), reading_of(options), int(shard_mb * 2**20) if shard_mb else None
    tok = pragya_tok.load(source)
    manifest = tokenize_corpus(files, tok, out, reading=reading, shard_bytes=size, progress=True, **options)
    say(f"Wrote {out} in {time.monotonic() - started:.1f} s")
    splits = {"train": manifest.shards} | ({"validation": manifest.validation} if options["validation"] else {})
    for split, shards in splits.items():
        documents, tokens = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
        masks = ", with assistant masks" if any(shard.mask_sha256 for shard in shards) else ""
        counts = {"document": documents, "token": tokens, "shard": len(shards)}
        say(f"  {split}: {', '.join(counted(count, noun) for noun, count in counts.items())}{masks}")
    if manifest.skipped:
        say(f"  skipped: {counted(manifest.skipped, 'bad record')}, listed in {out / SKIPPED}")
    say(f"Next: pragya_tok.Shards({str(out)!r}).batches(batch_size, length)")
