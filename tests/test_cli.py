"""`encode`, `decode`, `convert` and `compare`."""

import json
import re

import pytest

import pragya_tok
from pragya_tok.cli.main import cli as group
from tests.conftest import run_python
from tests.material import EXAMPLE, GOLDEN, SENTENCES, TEMPLATE


def test_encode_and_decode_are_exact_in_a_pipe(cli):
    text = "two  spaces\r\n" + SENTENCES[1] + "\x1b\n"
    ids = cli("encode", stdin=text.encode()).out
    assert list(map(int, ids.split())) == pragya_tok.load().encode(text)
    assert cli("decode", "--skip-special", stdin=ids.encode()).out.replace("\r\n", "\n") == text.replace("\r\n", "\n")
    assert cli("decode", "-t", "byte", "[108,", "109]", "-100").out == "hi"
    assert cli("encode", "-t", "byte", "--no-framing", "").out == "\n"


@pytest.mark.once
def test_commands_need_no_utf8_locale(tmp_path):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ids = run_python("-m", "pragya_tok", "encode", SENTENCES[1], env=env).stdout
    assert run_python("-m", "pragya_tok", "decode", "--skip-special", input=ids, env=env).stdout == SENTENCES[1]
    (tmp_path / "text.txt").write_text(" ".join(SENTENCES), "utf-8")
    for command in (
        ["show", "--help"],
        ["train", "text.txt", "--out", "o", "--preset", "chat", "--special", "<é>"],
        ["verify", "o"],
    ):
        run_python("-m", "pragya_tok", *command, env=env, cwd=tmp_path)
    assert "<é>" in pragya_tok.load(tmp_path / "o").special_ids


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["decode", "12", "x"], b"", "'x' is not an id"),
        (["encode"], b"caf\xe9", "not UTF-8"),
        (["encode", "-t", "./nope", "a"], b"", "No such folder"),
        (["convert", EXAMPLE, "out", "--pad", "<new>"], b"", "fixed at 12,288 ids"),
        (["convert", EXAMPLE, "out", "--special", "<new>=13000"], b"", "only for .tiktoken files"),
        (["convert", EXAMPLE, "out", "--chat-template", "absent.jinja"], b"", "absent.jinja"),
        (["convert", EXAMPLE, EXAMPLE], b"", "is a file"),
        (["compare", "byte", "--on", "-", "--plot", "chart.xyz"], b"", ".png"),
    ],
)
def test_an_error_is_one_message(cli, arguments, stdin, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments, stdin=stdin, fails=True)
    assert (message in result.err, result.err.count("\n"), result.out, list(tmp_path.iterdir())) == (True, 1, "", [])


def test_a_source_alone_is_not_taken_for_the_folder_to_write(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Give OUT too" in cli("convert", "openai-community/gpt2", fails=True).err
    assert not list(tmp_path.iterdir())


def test_every_command_has_an_example_and_there_is_a_version(cli):
    for name in group.commands:
        assert f"  pragya-tok {name} " in cli(name, "--help").out
    assert pragya_tok.__version__ in cli("--version").out


def test_convert_sets_roles_framing_and_a_template(cli, tmp_path):
    (template := tmp_path / "chat.jinja").write_bytes(TEMPLATE.replace("\n", "\r\n").encode("utf-8-sig"))
    cli(
        "convert",
        EXAMPLE,
        tmp_path / "out",
        "--eos",
        "<|assistant_end|>",
        "--pad",
        "<|output_end|>",
        "--framing",
        "both",
        "--chat-template",
        template,
    )
    tok = pragya_tok.load(tmp_path / "out")
    assert (tok.encode("<|user_end|>"), tok.pad_id, tok.settings.chat_template) == (
        [12279, 12281, 12283],
        12287,
        TEMPLATE,
    )
    cli("convert", tmp_path / "bos", "--bos", "<|user_start|>")
    assert pragya_tok.load(tmp_path / "bos").encode("") == [12280]
    template.write_text("{% if %}")
    assert "not a Jinja template" in cli("convert", tmp_path / "bad", "--chat-template", template, fails=True).err


def test_compare_measures_each_tokenizer_on_each_file(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "ab ab"}\n{"text": "\\u00e9  x"}\n')
    (tmp_path / "$b_.txt").write_text("")
    arguments = ["compare", "byte", GOLDEN / "document", "--on", tmp_path / "a.jsonl", tmp_path / "$b_.txt"]
    by_bytes, by_words, empty, _ = json.loads(cli(*arguments, "--json").out)
    expected = {
        "tokens": 10,
        "bytes_per_token": 1.0,
        "tokens_per_word": 2.5,
        "vocabulary_used": 6 / 260,
        "exact_round_trips": 2,
    }
    assert expected.items() <= by_bytes.items()
    assert (by_words["unknown_tokens"], by_words["exact_round_trips"], empty["bytes_per_token"]) == (1, 1, None)
    rows = [
        re.split(r"\s{2,}", line.strip()) for line in cli(*arguments, "--plot", tmp_path / "chart.png").out.splitlines()
    ]
    assert rows[0] == ["byte", str(GOLDEN / "document")]
    assert ["vocabulary size", "260", f"{by_words['vocab_size']:,}"] in rows
    assert ["total", "1.00", f"{by_words['bytes_per_token']:.2f}"] in rows
    assert ["exact round trips", "2 of 2", "1 of 2"] in rows
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
