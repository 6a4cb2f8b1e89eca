"""Users' files."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from matplotlib.figure import Figure

from pragya_tok import read_documents
from pragya_tok.corpus import json_files, prose
from pragya_tok.corpus.compression import zstd

DOCUMENTS = ['He said "hi", then; left', "two\nlines\r\nhere", "नमस्ते\u2028दुनिया\x85", " spaced "]


def json_lines(records, ending="\n", **options):
    return "".join(json.dumps(record, **options) + ending for record in records).encode()


def delimited(separator=",", header=("id", "text"), ending="\n", above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(
        [header, [], *([str(n), d][-len(header) :] for n, d in enumerate(DOCUMENTS)), [""] * len(header)]
    )
    return (above + text.getvalue()).encode()


def parquet(table):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(table), sink, row_group_size=3)
    return sink.getvalue()


def pdf(*pages):
    from matplotlib.backends.backend_pdf import PdfPages

    sink = io.BytesIO()
    with PdfPages(sink) as document:
        for text in pages:
            (figure := Figure()).text(0.1, 0.5, text)
            document.savefig(figure)
    return sink.getvalue()


def feather(table):
    pyarrow.feather.write_feather(pa.table(table), sink := io.BytesIO())
    return sink.getvalue()


def long_zstd(data):
    """As `zstd --long=31` writes from a pipe, when it cannot know that a smaller window would do."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


RECORDS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
BOM = b"\xef\xbb\xbf"
SAME = {
    "plain.jsonl": json_lines(RECORDS),
    "WINDOWS.JSONL": BOM + json_lines(RECORDS, "\r\n\r\n", ensure_ascii=False),
    "case.ndjson": json_lines({"Text": text, "score": float("nan")} for text in DOCUMENTS).rstrip(),
    "lines.json": json_lines(RECORDS),
    "array.json": BOM + json.dumps(RECORDS, indent=2).encode(),
    "pandas.json": json.dumps([record | {"score": float("nan")} for record in RECORDS]).encode(),
    "pretty.json": "".join(json.dumps(record, indent=1) for record in RECORDS).encode(),
    "strings.json": json.dumps(DOCUMENTS).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}).encode(),
    "no-suffix": json_lines(RECORDS),
    "members.jsonl.gz": gzip.compress(json_lines(RECORDS[:2])) + gzip.compress(json_lines(RECORDS[2:])),
    "frames.jsonl.zst": b"".join(pa.compress(json_lines([record]), "zstd", asbytes=True) for record in RECORDS),
    "long.jsonl.zst": b"\x50\x2a\x4d\x18\x01\0\0\0x" + long_zstd(json_lines(RECORDS)),
    "a.jsonl.xz": lzma.compress(json_lines(RECORDS)),
    "a.json.bz2": bz2.compress(json_lines(RECORDS[:1])) + bz2.compress(json_lines(RECORDS[1:])),
    "columns.json": json.dumps({"text": DOCUMENTS, "label": [0, 1, 0, 1]}).encode(),
    "frame.json": json.dumps({"id": dict(enumerate("abcd")), "text": dict(enumerate(DOCUMENTS))}).encode(),
    "a.feather": feather({"text": DOCUMENTS}),
    "plain.csv": delimited(),
    "excel.csv": BOM + delimited(";", ("ID", " Text "), "\r\n", "sep=;\r\nExport of text, 2027;\r\n\r\n"),
    "tabs.tsv": delimited("\t"),
    "tabs.csv.gz": gzip.compress(delimited("\t")),
    "single.csv": delimited(header=("text",)),
    "table.parquet": parquet({"id": [1, 2, 3, 4], "Text": DOCUMENTS}),
    "table.parquet.gz": gzip.compress(parquet({"text": DOCUMENTS})),
}


def read(tmp_path, name, data, **options):
    (tmp_path / name).write_bytes(data)
    return list(read_documents(tmp_path / name, **options))


@pytest.mark.parametrize("name", SAME)
def test_the_same_records_however_they_are_saved(name, tmp_path):
    assert read(tmp_path, name, SAME[name]) == DOCUMENTS


@pytest.mark.parametrize("size", [1, 7, 50])
def test_records_may_straddle_the_blocks_that_are_read(size, tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "LINES_BLOCK", size)
    monkeypatch.setattr(json_files, "PARSER_BLOCK", size)
    monkeypatch.setattr(prose, "BATCH_BYTES", size)
    for name in ("plain.jsonl", "WINDOWS.JSONL", "array.json", "strings.json"):
        assert read(tmp_path, name, SAME[name]) == DOCUMENTS
    test_a_text_file_is_one_document_unless_it_is_split(b"\r\n", tmp_path)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_text_file_is_one_document_unless_it_is_split(ending, tmp_path):
    text = "# Title\n\n  one\ntwo \n \n\n\nthree\n"
    data = BOM + text.encode().replace(b"\n", ending)
    assert read(tmp_path, "a.md", data) == [text]
    assert read(tmp_path, "a.txt", data, split="line") == ["# Title", "  one", "two ", "three"]
    assert read(tmp_path, "a.txt", data, split="paragraph") == ["# Title", "  one\ntwo ", "three"]


@pytest.mark.parametrize("size", [1, 5, 999])
def test_a_lone_surrogate_in_a_json_file_is_the_replacement_character(size, tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "LINES_BLOCK", size)
    monkeypatch.setattr(json_files, "PARSER_BLOCK", size)
    texts = ["cut \ud83d", "\ude00 \\ud83d 😀"]
    assert read(tmp_path, "a.json", json.dumps(texts).encode()) == ["cut \ufffd", "\ufffd \\ud83d 😀"]


def test_a_dialogue_is_its_turns_joined_by_newlines(tmp_path):
    turns = {"turns": [{"speaker": "a", "text": "one"}, {"speaker": "b", "text": "two"}]}
    parts = [{"type": "text", "text": "t"}, {"type": "text", "text": "wo"}]
    messages = {"messages": [{"content": "one"}, {"content": None, "tool_calls": [{}]}, {"content": parts}]}
    share_gpt = {"conversations": [{"from": "human", "value": "one"}, {"from": "gpt", "value": "two"}]}
    assert read(tmp_path, "a.jsonl", json_lines([turns, messages, share_gpt])) == ["one\ntwo"] * 3
    for one in (turns, {"turns": ["one", "two"]}, {"id": 1, "text": ["one", "two"]}):
        assert read(tmp_path, "a.json", json.dumps(one).encode()) == ["one\ntwo"]
    assert read(tmp_path, "a.parquet", parquet({"turns": [turns["turns"]]})) == ["one\ntwo"]


@pytest.mark.parametrize(
    "cells", [['"Hello', "middle", 'bye"'], ['"Hello," he said.', "b"], ['a "word"', '"all of it"'], ['5" nail']]
)
def test_quotes_in_a_tsv_file_that_nothing_quoted_are_text(cells, tmp_path):
    data = "id\ttext\n0\tfirst\n" + "".join(f"{number}\t{cell}\n" for number, cell in enumerate(cells, 1))
    assert read(tmp_path, "a.tsv", data.encode()) == ["first", *cells]


def test_the_format_settles_what_ambiguous_quotes_mean(tmp_path):
    data = b'text\n"one\ntwo"\n'
    with pytest.raises(ValueError, match="line 2: its quotes may be quoting"):
        read(tmp_path, "a.tsv", data)
    assert read(tmp_path, "a.tsv", data, format="csv") == ["one\ntwo"]
    assert read(tmp_path, "a.tsv", data, format="plain-tsv") == ['"one', 'two"']
    assert read(tmp_path, "a.tsv", b'id\ttext\n1\t"a"\n2\t"say ""b"""\n') == ["a", 'say "b"']


def test_a_saved_dataset_gives_its_rows_once(tmp_path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_list(RECORDS)).save_to_disk(tmp_path, num_shards={"train": 2})
    datasets.load_from_disk(tmp_path)["train"].map(lambda row: {"more": 1})
    assert list(tmp_path.glob("train/cache-*.arrow"))
    assert list(read_documents(tmp_path)) == list(read_documents(tmp_path / "train")) == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.zip", b"PK\x03\x04\0"),
        ("a.tar.gz", gzip.compress(bytes(999))),
        ("notes", "a".encode("utf-16")),
        ("a.xz", b"\xfd7zXZ\0\0"),
    ],
)
def test_a_data_file_in_a_folder_that_cannot_be_read_is_an_error(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "fine.txt").write_text("fine")
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        list(read_documents(tmp_path))


def test_a_field_is_chosen_by_name_or_path(tmp_path):
    data = json_lines([{"text": "no", "body": "yes", "meta": {"Body": "deep"}}])
    assert read(tmp_path, "a.jsonl", data, field="body") + read(tmp_path, "a.jsonl", data, field="meta.body") == [
        "yes",
        "deep",
    ]
    assert read(tmp_path, "a.csv", b"text;body\nno;yes\n", field="Body") == ["yes"]


def test_a_pdf_is_one_document(tmp_path, caplog):
    assert read(tmp_path, "a.pdf", pdf("Page one", "", "Page three")) == ["Page one\n\nPage three"]
    assert "1 of 3 pages have no text" in caplog.text


BAD = {
    r"a\.jsonl, line 3: not valid JSON": ("a.jsonl", b'{"text": "a"}\n\n{"text": \n'),
    r"line 2: 'text' is null": ("a.jsonl", b'{"text": "a"}\n{"text": null}\n'),
    r"line 1: .*candidates are: 'title', 'body'": ("a.jsonl", b'{"title": "a", "body": "b"}\n'),
    r"line 2: not UTF-8": ("a.jsonl", b'{"text": "a"}\n{"text": "\xe9"}\n'),
    r"a\.json, record 2: 'text' is 5": ("a.json", b'[\n{"text": "a"},\n{"text": 5}\n]'),
    r"a\.json, record 2: not valid JSON": ("a.json", b'[\n{"text": "a"}'),
    r"a\.json, line 2: not UTF-8": ("a.json", b'[\n"caf\xe9"]'),
    r"a\.json, record 1: not valid JSON": ("a.json", b"[" * 100_000),
    r"a\.csv.*candidates are: 'title', 'body'": ("a.csv", b"Report\ntitle;body\na;b\n"),
    r"a\.csv, line 4: it has 3 cells": ("a.csv", b'id,text\n1,"a\nb"\n2,c,d\n'),
    r"a\.csv, line 2: a quote is not closed": ("a.csv", b'id,text\n1,"a\n2,b\n'),
    r"a\.csv.*candidates are: 'kind', 'body'": ("a.csv", b"kind,body\nimage,a\ntext,b\ntext,c\n"),
    r"a\.csv.*candidates are: 'body'.*line 3": ("a.csv", b"body\na\ntext\nb\n"),
    r"a\.csv.*there is no field 'text'": ("a.csv", b'id,body\n1,"a\n\ntext\nb"\n'),
    r"more than one field": ("a.csv", b"text,text\na,b\n"),
    r"a\.txt, line 2: not UTF-8": ("a.txt", b"fine\ncaf\xe9\n"),
    r"UTF-16": ("a.txt", "hello".encode("utf-16")),
    r"a\.parquet, row 2: 'text' is null": ("a.parquet", parquet({"text": ["a", None]})),
    r"a\.parquet.*candidates are: 'body'": ("a.parquet", parquet({"body": ["a"]})),
    r"Cannot read .*a\.parquet": ("a.parquet", b"not parquet"),
    r"a\.jsonl\.gz": ("a.jsonl.gz", gzip.compress(json_lines(RECORDS * 50))[:-12]),
    r"a\.jsonl\.zst": ("a.jsonl.zst", pa.compress(json_lines(RECORDS * 50), "zstd", asbytes=True)[:-5]),
    r"a\.pdf: this PDF has no text": ("a.pdf", pdf("")),
    r"a\.pdf: it is damaged": ("a.pdf", b"%PDF-1.4 and no more"),
    r"a\.png: it is not text": ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_named_with_the_place_and_cause(message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, *BAD[message])


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "LINES_BLOCK", 16)
    monkeypatch.setattr(json_files, "MAX_RECORD_BYTES", 100)
    for name, data in {
        "a.jsonl": json_lines([{"text": "x" * 999}]),
        "a.json": json.dumps(["x" * 999]).encode(),
    }.items():
        with pytest.raises(ValueError, match=r"(line|record) 1: a record is longer than the limit"):
            read(tmp_path, name, data)


def test_folders_and_globs_are_read_in_name_order_and_say_what_they_skip(tmp_path, caplog):
    for name, data in {
        "b.txt": b"b",
        "a/z.py": b"z",
        "c[1].txt": b"c",
        "logo.png": b"\x89PNG\0",
        ".git/x": b"x",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert list(read_documents(tmp_path)) == ["z", "b", "c"]
    assert "logo.png" in caplog.text and ".git" in caplog.text
    assert list(read_documents([tmp_path / "c[1].txt", f"{tmp_path}/*.txt"])) == ["c", "b"]
    with pytest.raises(FileNotFoundError, match="No such file"):
        list(read_documents(f"{tmp_path}/*.csv"))
