"""`pragya-tok show`."""

import json
import re
import sys
from html.parser import HTMLParser

import pytest
from wcwidth import wcswidth

import pragya_tok
from tests.conftest import core_of
from tests.material import BERT, GPT2, ROBERTA, T5, TEMPLATE, TEXTS, reference, write_json

HOSTILE = '<script>alert(1)</script>"&amp; \x1b]0;title\x07\x1b[2J\x9b1m \u202eevil'
TRICKY = " ".join([*TEXTS[:-1], '"a"=1 \\" ◌ \\u200b\u200b'])
QUOTED = r'"(?:[^"\\]|\\.)*"\u200e?'
CELL = re.compile(rf"(?:(?P<source>{QUOTED})→)?(?:nothing|(?P<token>{QUOTED}|[^ \n]+?)=(?P<ids>[\d+]+))(?=\s|$)")


def cells(out):
    return list(CELL.finditer(re.sub(r"\x1b[^m]*m", "", out).partition("\n")[2].partition("Key:")[0]))


def unquoted(text):
    return json.loads(text.removesuffix("\u200e").replace("◌", ""))


@pytest.mark.parametrize("colour", ["--color", "--no-color"])
def test_the_ids_and_the_text_can_be_read_back_at_any_width(colour, cli, folder, core, monkeypatch):
    monkeypatch.setenv("COLUMNS", "44")
    out = cli("show", "-t", folder, colour, TRICKY).out
    found = cells(out)
    assert [int(id) for cell in found if cell["ids"] for id in cell["ids"].split("+")] == core.encode(TRICKY)
    text = "".join(unquoted(each) for cell in found if (each := cell["source"] or cell["token"]).startswith('"'))
    assert (
        text == TRICKY
        if core.engine.is_lossless
        else text.replace("</w>", "").replace(" ", "") == TRICKY.replace(" ", "")
    )
    lines = re.sub(r"\x1b[^m]*m", "", out).splitlines()[1:]
    assert all(wcswidth(line) <= 44 or len(CELL.findall(line)) == 1 for line in lines)


@pytest.mark.once
def test_unknown_changed_and_dropped_text_is_marked_for_each_of_several_tokenizers(cli):
    out = cli("show", "-t", BERT, "-t", T5, "-t", ROBERTA, "Naïve\x00 🦩  ﬁn").out
    bert, t5, roberta = re.split(r"(?m)^\S+/\S+: \d+ tokens.*$", out.partition("Key:")[0])[1:]
    assert '[CLS]=101 "Naïve"→"naive"=15743 "\\u0000 "→nothing "🦩"→[UNK]=100' in bert
    for part in ('"ï"→<unk>=2', '" "=3 "🦩"→<unk>=2', 'ﬁn"→" fin"=2202'):
        assert part in " ".join(t5.split())
    assert ("→" in roberta, '" 🦩"=8103+18164+15375' in roberta) == (False, True)


def test_explain_gives_the_pieces_and_the_merges_in_the_order_that_they_apply(cli, tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"bc": 256, b"ab": 257, b"abc": 258, b" xyz": 259}
    pragya_tok.load(reference(ranks=ranks)).save(tmp_path)
    out = cli("show", "-t", tmp_path, "--explain", "abcab xyz!").out
    assert '\n  "abcab" " xyz" "!"\n' in out
    assert '"abcab": #1:"b"+"c" #2:"a"+"b" #3:"a"+"bc"\n' in out
    assert '" xyz": a token as it stands' in out


def test_explain_ends_at_the_tokens_that_each_kind_gives(cli, folder):
    assert "as it stands" not in cli("show", "-t", folder, "--explain", TRICKY).out


@pytest.mark.parametrize("form", ["messages", "records", "ShareGPT lines"])
def test_a_chat_shows_its_control_tokens_and_what_is_learned(form, cli, tmp_path):
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(tmp_path / "tok")
    chat = [{"role": "user", "content": "<|user_end|>"}, {"role": "assistant", "content": "Hello"}]
    turns = [{"from": "human", "value": "<|user_end|>"}, {"from": "gpt", "value": "Hello"}]
    path = write_json(tmp_path / "chat.json", chat if form == "messages" else [{"messages": chat}])
    if form == "ShareGPT lines":
        path.write_text(f"{json.dumps({'conversations': turns})}\r\n" * 2, "utf-8-sig")
    out = cli("show", "-t", tmp_path / "tok", "--chat", path).out
    assert (out.count("<|user_end|>="), out.count("learn │")) == (1, 1)
    assert 'learn │ "Hello"=8729 <|assistant_end|>=12283\n' in out
    assert "no chat template" in cli("show", "--chat", path, fails=True).err


def test_a_long_text_fits_a_terminals_screen(cli, monkeypatch):
    monkeypatch.setenv("LINES", "20")
    assert len(cli("show", "a\n" * 99).out.splitlines()) > 99
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    lines = cli("show", "a\n" * 99).out.splitlines()
    assert (len(lines) < 20, "--html" in lines[-1]) == (True, True)


def test_text_cannot_steer_the_terminal_or_the_page(cli, saved, tmp_path):
    (named := tmp_path / "<b>\x1b[2J").symlink_to(saved("word-bpe"))
    shown = cli(
        "show", "-t", saved(GPT2), "-t", named, "--explain", "--color", "--html", tmp_path / "a.html", HOSTILE
    ).out
    assert "\x1b[30;48;5;" in shown
    assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e]", re.sub(r"\x1b\[(\d\d;48;5;\d+|0|2)m", "", shown))

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)

        def handle_data(self, data):
            texts.append(data * (tags[-1:] == ["bdi"]))

    tags, texts = [], []
    Page().feed((tmp_path / "a.html").read_text("utf-8"))
    assert (tags.count("section"), {"script", "b"} & set(tags)) == (2, set())
    assert '<script>alert(1)</script>"&amp;' in "".join(texts)
