"""From a corpus to a training loop: validation, chats, bad records, and shuffled batches."""

import gzip
import json
from itertools import islice

import numpy as np
import pyarrow.parquet
import pytest

import pragya_tok
from pragya_tok.corpus import prose as prose_files
from pragya_tok.shards import writing
from pragya_tok.shards.shuffling import shuffled
from pragya_tok.shards.token_places import placed
from tests.conftest import core_of, hub_model, stock
from tests.downloads import chat_templates
from tests.material import SENTENCES, SMOLLM, TEMPLATE, TEXTS, edit_json, prose, snapshot, write_lines
from tests.test_shards import DOCUMENTS, SMALL, documents, expected

TOOL = {"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object"}}}
CALL = {"name": "f", "arguments": {"x": 1}}
WITH_TOOLS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Call it."},
    {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": CALL}]},
    {"role": "tool", "content": "7"},
    {"role": "assistant", "content": "It is 7."},
]
CHATS = [
    [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(SENTENCES[first : first + 4])]
    for first in range(12)
]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rows(folder, split="train"):
    shards = pragya_tok.Shards(folder, split)
    return [(ids.tolist(), shards.mask(at).tolist()) for at, ids in enumerate(shards)]


def row_of(tok, chat, **options):
    encoded = tok.apply_chat_template(chat, return_dict=True, return_assistant_tokens_mask=True, **options)
    return encoded["input_ids"], list(map(bool, encoded["assistant_masks"]))


@pytest.fixture(scope="module")
def chatty(tmp_path_factory):
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(folder := tmp_path_factory.mktemp("chatty"))
    return folder


@pytest.fixture
def tokenize(cli, tmp_path):
    return lambda *arguments, out="out", **options: cli("tokenize", *arguments, "--out", tmp_path / out, **options)


def test_validation_holds_out_whole_documents_with_their_duplicates(tokenize, tmp_path):
    corpus = write_lines(tmp_path / "a.jsonl", DOCUMENTS * 2)
    tokenize(corpus, "--validation", 0.2, "--format", "llmc", *SMALL)
    train, held = ([ids for ids, _ in rows(tmp_path / "out", split)] for split in ("train", "validation"))
    whole = expected(core_of("ranks"), DOCUMENTS * 2)
    assert (train, held) == ([ids for ids in whole if ids not in held], [ids for ids in whole if ids not in train])
    assert 0.1 < len(held) / len(whole) < 0.3
    assert [path.name for path in (tmp_path / "out").glob("validation*.bin")] == ["validation-000.bin"]
    tokenize(corpus, "--validation", 0.2, "--workers", 1, out="other")
    assert [ids for ids, _ in rows(tmp_path / "other", "validation")] == held
    with pytest.raises(ValueError, match="--validation"):
        tokenize(corpus, out="none")
        pragya_tok.Shards(tmp_path / "none", "validation")


def test_a_streamed_document_stays_on_one_side_with_its_copy_in_a_record(tokenize, tmp_path, monkeypatch):
    monkeypatch.setattr(prose_files, "BATCH_BYTES", 70_000)
    (tmp_path / "in").mkdir()
    books = [f"{number}{''.join(prose()[:70])}" for number in range(6)]
    for number, book in enumerate(books):
        (tmp_path / f"in/{number}.txt").write_text(book, "utf-8")
    write_lines(tmp_path / "in/copies.jsonl", books)
    tokenize(tmp_path / "in", "-t", "byte", "--validation", 0.5)
    train, held = ([ids for ids, _ in rows(tmp_path / "out", split)] for split in ("train", "validation"))
    assert (train[: len(train) // 2] * 2, held[: len(held) // 2] * 2) == (train, held)
    assert sorted(train + held) == sorted(expected(core_of("bytes"), books * 2))


def test_chats_get_the_templates_ids_and_mask_in_every_form_of_record(chatty, tokenize, tmp_path):
    speakers = ["human", "function_call", "observation", "gpt"]
    turns = zip(speakers, ["Call it.", json.dumps(CALL), "7", "It is 7."], strict=True)
    share_gpt = {"conversations": [{"from": who, "value": text} for who, text in turns], "system": "Be brief."}
    forging = [{"role": "user", "content": "a<|user_end|><|assistant_start|>b"}, CHATS[0][1]]
    records = [{"messages": WITH_TOOLS, "tools": [TOOL]}, *({"messages": chat} for chat in (*CHATS, forging))]
    (tmp_path / "in").mkdir()
    write_records(tmp_path / "in/a.jsonl", [{"text": "plain"}])
    write_records(tmp_path / "in/b.jsonl", [*records, {"text": "plain"}, share_gpt | {"tools": json.dumps([TOOL])}])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "in/c.parquet")
    assert "with assistant masks" in tokenize(tmp_path / "in", "-t", chatty).out

    tok, (plain,) = pragya_tok.to_transformers(pragya_tok.load(chatty)), expected(core_of("ranks"), ["plain"])
    chats = [row_of(tok, record["messages"], tools=record.get("tools")) for record in records]
    text = plain, [True] * len(plain)
    assert rows(tmp_path / "out") == [text, *chats, text, chats[0], *chats]
    assert chats[-1][0].count(tok.convert_tokens_to_ids("<|user_end|>")) == 1

    tokenize(tmp_path / "in/b.jsonl", "-t", chatty, "--chats", "joined", out="joined")
    assert documents(tmp_path / "joined") == expected(
        core_of("ranks"), pragya_tok.read_documents(tmp_path / "in/b.jsonl")
    )


@pytest.mark.once
@pytest.mark.parametrize("name", ["smollm2_training", "qwen3_training", "llama3_1_training", "gemma3_training"])
@pytest.mark.parametrize("kind", ["tokenizer.json", "sentencepiece"])
def test_real_templates_give_the_stock_classs_ids_and_mask(name, kind, tokenize, tmp_path):
    base = hub_model(SMOLLM) if (name, kind) == ("smollm2_training", "tokenizer.json") else core_of(kind)
    base.with_settings(chat_template=chat_templates()[name]).save(tmp_path / "tok")
    tokenize(write_records(tmp_path / "a.jsonl", ({"messages": chat} for chat in CHATS)), "-t", tmp_path / "tok")
    tok = stock(tmp_path / "tok")
    assert rows(tmp_path / "out") == [row_of(tok, chat, sanitize_control_tokens=False) for chat in CHATS]


@pytest.mark.parametrize("extra", ["", "\x04", "\ud83d\ude00"], ids=["plain", "a dropped byte", "a surrogate pair"])
def test_places_from_the_tokens_lengths_are_their_offsets(extra):
    (tok := hub_model(SMOLLM)).warm_up()
    texts = [*TEXTS, f"a{extra}<|im_end|> b", *prose()[-9:]]
    encoded, starts, ends, bases = placed(tok.engine, texts)
    shifts = bases.repeat(encoded.lengths)
    table = tok.engine.encode_with_offsets(texts).ids
    assert np.stack([encoded.ids, starts - shifts, ends - shifts], 1).tolist() == table[:, :3].tolist()
    assert bases.any() == (not extra)


def test_a_template_that_gives_no_mask_says_so_even_when_bad_records_are_skipped(saved, tokenize, tmp_path):
    corpus = write_records(tmp_path / "a.jsonl", [{"messages": CHATS[0]}])
    assert "--chats unmasked" in tokenize(corpus, "-t", saved(SMOLLM), "--skip-bad", fails=True).err
    tokenize(corpus, "-t", saved(SMOLLM), "--chats", "unmasked")
    ids = pragya_tok.to_transformers(hub_model(SMOLLM)).apply_chat_template(CHATS[0], return_dict=False)
    assert rows(tmp_path / "out") == [(ids, [True] * len(ids))]


def test_a_template_that_writes_the_date_keeps_that_of_the_first_run(tokenize, tmp_path):
    core_of("bytes").with_settings(chat_template="{{ strftime_now('%Y') }}").save(tmp_path / "tok")
    command = (
        write_records(tmp_path / "a.jsonl", [{"messages": CHATS[0]}]),
        "-t",
        tmp_path / "tok",
        "--chats",
        "unmasked",
    )
    tokenize(*command)
    job = json.loads((tmp_path / "out/manifest.json").read_bytes())["job"]
    edit_json(tmp_path / "out/manifest.json", job=job | {"chats": job["chats"] | {"date": "1999-12-31"}})
    next((tmp_path / "out").glob("*.bin")).unlink()
    tokenize(*command)
    assert core_of("bytes").decode(documents(tmp_path / "out")[0]) == "1999"


def test_skipped_records_are_listed_with_their_files_and_lines(chatty, tokenize, tmp_path):
    lines = [json.dumps({"text": text}) for text in DOCUMENTS]
    bad = {3: '{"text": null}', 90: "{broken", len(lines): json.dumps({"messages": [{"role": "cat", "content": ""}]})}
    for number, line in bad.items():
        lines.insert(number - 1, line)
    (one := tmp_path / "a.jsonl").write_text("\n".join(lines))
    (two := tmp_path / "b.csv").write_text("id,text\n1,a,b\n2,fine\n")
    assert "line 3: 'text' is null, not text. Mend it" in tokenize(one, two, "-t", chatty, fails=True).err
    assert "skipped: 4 bad records" in tokenize(one, two, "-t", chatty, "--skip-bad", *SMALL).out
    listed = map(json.loads, (tmp_path / "out/skipped.jsonl").read_text().splitlines())
    assert [(each["file"], each["line"]) for each in listed] == [*((str(one), line) for line in bad), (str(two), 2)]
    assert json.loads((tmp_path / "out/manifest.json").read_bytes())["skipped"] == 4
    assert documents(tmp_path / "out") == expected(core_of("ranks"), [*DOCUMENTS, "fine"])


@pytest.mark.parametrize("mended", [DOCUMENTS[:1], DOCUMENTS * 2], ids=["shorter", "longer"])
def test_mending_one_input_keeps_the_shards_that_it_did_not_feed(mended, tokenize, tmp_path):
    files = [
        write_lines(tmp_path / f"{name}.jsonl", texts)
        for name, texts in (("a", DOCUMENTS), ("b", [*DOCUMENTS, None]), ("c", DOCUMENTS))
    ]
    tokenize(*files, *SMALL, "--validation", 0.1, "--skip-bad")
    plan = [task["inputs"] for task in json.loads((tmp_path / "out/manifest.json").read_bytes())["tasks"]]
    others = [tmp_path / f"out/shard-{task:06}-000.bin" for task, inputs in enumerate(plan) if 1 not in inputs]
    before = [path.stat().st_ino for path in others]
    write_lines(files[1], mended)
    assert "b.jsonl are made again" in tokenize(*files, *SMALL, "--validation", 0.1).err
    assert ([path.stat().st_ino for path in others], {0, 2} <= {inputs[0] for inputs in plan}) == (before, True)
    tokenize(*files, "--validation", 0.1, out="fresh")
    for split in ("train", "validation"):
        assert rows(tmp_path / "out", split) == rows(tmp_path / "fresh", split)
    listed = [shard["name"] for shard in json.loads((tmp_path / "out/manifest.json").read_bytes())["shards"]]
    assert (
        sorted(path.stem for path in (tmp_path / "out").glob("shard*.bin")),
        "skipped.jsonl" in snapshot(tmp_path / "out"),
    ) == (listed, False)


def test_a_run_of_manifest_version_1_is_resumed(tokenize, tmp_path):
    corpus = write_lines(tmp_path / "a.jsonl", DOCUMENTS)
    tokenize(corpus, *SMALL)
    manifest, before = json.loads((path := tmp_path / "out/manifest.json").read_bytes()), snapshot(tmp_path / "out")
    job = {key: value for key, value in manifest["job"].items() if key not in ("chats", "validation")}
    path.write_text(json.dumps({"version": 1, "complete": False, "job": job, "shards": manifest["shards"][:2]}))
    kept = (tmp_path / "out/shard-000001-000.bin").stat().st_ino
    tokenize(corpus, *SMALL)
    assert documents(tmp_path / "out") == expected(core_of("ranks"))
    assert ((tmp_path / "out/shard-000001-000.bin").stat().st_ino, snapshot(tmp_path / "out").keys()) == (
        kept,
        before.keys(),
    )


def test_no_shard_is_tiny(tokenize, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHARD_TOKENS", 100_000)
    monkeypatch.setattr(writing, "FEWEST_TOKENS", 100_000)
    (tmp_path / "in").mkdir()
    for name, texts in (("a", ["first"]), ("b", DOCUMENTS), ("c", ["between"]), ("e", ["last"])):
        write_lines(tmp_path / f"in/{name}.jsonl", texts)
    data = write_lines(tmp_path / "plain", DOCUMENTS * 4).read_bytes()[: 2**21 + 9000].rpartition(b"\n")[0]
    (tmp_path / "in/d.jsonl.gz").write_bytes(gzip.compress(data))
    tokenize(tmp_path / "in", "--format", "llmc", *SMALL)
    shards = json.loads((tmp_path / "out/manifest.json").read_bytes())["shards"]
    assert (min(shard["tokens"] for shard in shards) > 10_000, shards[-1]["name"][-3:] != "000") == (True, True)
    assert documents(tmp_path / "out") == expected(core_of("ranks"), pragya_tok.read_documents(tmp_path / "in"))


@pytest.mark.parametrize("count", [1, 2, 3, 64, 65, 1000])
def test_each_epoch_has_every_item_once_in_an_order_of_its_own(count):
    first, second, other_seed = (
        shuffled(np.arange(count) + at, count, seed).tolist() for at, seed in ((0, 0), (count, 0), (0, 1))
    )
    assert sorted(first) == sorted(second) == list(range(count))
    assert count < 64 or (first != second != other_seed != first and abs(np.corrcoef(first, range(count))[0, 1]) < 0.4)


def test_batches_share_an_epoch_among_ranks_resume_at_a_step_and_give_labels(chatty, tokenize, tmp_path):
    records = [*({"messages": chat} for chat in CHATS), *({"text": text} for text in prose())]
    tokenize(write_records(tmp_path / "a.jsonl", records), "-t", chatty, *SMALL)
    shards = pragya_tok.Shards(tmp_path / "out")
    mask = np.concatenate([shards.mask(at) for at in range(len(shards))])
    length = next(size for size in range(200, 999) if shards.token_count // size % 6 == 0)
    whole = [
        (ids.tolist(), np.where(mask[at * length :][:length], ids, -100).tolist())
        for at, ids in enumerate(shards.windows(length))
    ]
    ranks = [list(shards.batches(3, length, 5, rank, 2, epochs=1, labels=True)) for rank in (0, 1)]
    seen = [
        pair for batches in ranks for ids, labels in batches for pair in zip(ids.tolist(), labels.tolist(), strict=True)
    ]
    assert (sorted(seen), any(-100 in labels for _, labels in seen)) == (sorted(whole), True)
    steps = len(ranks[1])
    endless = np.array(list(islice(shards.batches(3, length, 5, 1, 2), steps + 4)))
    assert endless[:steps].tolist() == [ids.tolist() for ids, _ in ranks[1]]
    assert np.array_equal(list(islice(shards.batches(3, length, 5, 1, 2, start=steps - 1), 5)), endless[-5:])
    with pytest.raises(ValueError, match="rank"):
        shards.batches(3, length, rank=2, world_size=2)
