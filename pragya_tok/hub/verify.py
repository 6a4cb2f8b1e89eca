"""`pragya-tok verify`: does a folder hold a sound tokenizer? No code of the folder's runs unless it is trusted."""

from typing import Any

import tokenizers

from pragya_tok.core.tokenizer import Tokenizer
from pragya_tok.engines.json_editing import framing_of
from pragya_tok.engines.validation import field, library_errors
from pragya_tok.folder import names
from pragya_tok.folder.export import disagreement, encodable
from pragya_tok.folder.location import HubOptions, Source, open_folder
from pragya_tok.folder.probes import PROBES
from pragya_tok.folder.shipping import auto_map_of
from pragya_tok.folder.writing import code_hash, probe_record, tokens_hash
from pragya_tok.hub.checks import Check, FaultError, NotApplicableError, run_check
from pragya_tok.hub.model_checks import model_checks
from pragya_tok.sources.loading import load_folder

REWRITE = "Write the folder again from the original vocabulary: pragya-tok convert SOURCE FOLDER --force."
_CHAT = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "Bye"},
]
_TOOL = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}}}
# What the templates with these names need in order to render.
_TEMPLATE_VARIABLES: dict[str | None, dict[str, Any]] = {
    "tool_use": {"tools": [{"type": "function", "function": _TOOL}]},
    "rag": {"documents": [{"title": "t", "text": "x"}]},
}


class Inspection:
    tok: Tokenizer

    def __init__(self, source: Source, options: HubOptions) -> None:
        self.source, self.options, self.folder = source, options, open_folder(source, options)

    def checks(self, trust_remote_code: bool = False) -> list[Check]:
        loading = run_check("vocabulary and config", self._load, REWRITE)
        if loading.is_fault:
            return [loading]
        steps = {
            "export": self._export,
            "stored probes": self._probes,
            "code": self._code,
            "round trip": self._round_trip,
            "chat template": self._chat,
            "remote code": self._remote if trust_remote_code else _untrusted,
        }
        return [
            loading,
            *(run_check(name, step, REWRITE) for name, step in steps.items()),
            *model_checks(self.tok, self.folder, self._unstated_roles()),
        ]

    def _load(self) -> str:
        self.tok = load_folder(self.folder, self.source, self.options)
        self.config = self.folder.read_json(names.CONFIG)
        return f"{self.tok.engine.kind}, {len(self.tok):,} ids"

    def _unstated_roles(self) -> list[str]:
        roles = self.tok.settings.roles
        stand_ins = {"pad": roles.get("eos"), "bos": "[CLS]", "eos": "[SEP]"}
        return [
            role for role, token in stand_ins.items() if f"{role}_token" not in self.config and roles.get(role) == token
        ]

    def _manifest(self) -> dict[str, Any]:
        if names.MANIFEST in self.folder.names:
            return self.folder.read_json(names.MANIFEST)
        if names.ENTRY in self.folder.names:
            raise FaultError(f"{names.MANIFEST} is missing", REWRITE)
        raise NotApplicableError("pragya-tok did not write this folder")

    def _export(self) -> str:
        if names.EXPORT not in self.folder.names:
            reason = self._manifest().get("no_export")
            if not reason:
                raise FaultError(f"{names.EXPORT} is missing", REWRITE)
            raise NotApplicableError(f"no exact export exists: {reason}")
        text = self.folder.read(names.EXPORT).decode("utf-8-sig")
        if self.tok.engine.file_name != names.EXPORT and (difference := disagreement(self.tok.engine, text)):
            raise FaultError(f"{names.EXPORT} is not the vocabulary: {difference}", REWRITE)
        with library_errors(f"tokenizers cannot read {names.EXPORT}"):
            framing = framing_of(tokenizers.Tokenizer.from_str(text))
        if framing != self.tok.settings.framing:
            raise FaultError(f"{names.EXPORT} frames a text otherwise than the config says", REWRITE)
        return f"{names.EXPORT} gives the same ids and framing"

    def _probes(self) -> str:
        manifest, engine = self._manifest(), self.tok.engine
        probes = field(manifest, "probes", list)
        for stored in probes:
            text = field(stored if isinstance(stored, dict) else {}, "text", str)
            if probe_record(engine, text) != stored:
                raise FaultError(f"{text!r:.50} no longer encodes or decodes as when the folder was saved", REWRITE)
        if manifest.get("tokens") != tokens_hash(engine):
            raise FaultError("the tokens or their ids have changed since the folder was saved", REWRITE)
        return f"every token, and the ids and decodes of {len(probes)} texts, are as saved"

    def _code(self) -> str:
        manifest = self._manifest()
        hashes = field(manifest, "code", dict)
        for name, digest in ({names.ENTRY: None} | hashes).items():
            if name not in self.folder.names:
                raise FaultError(f"{name} is missing", REWRITE)
            if code_hash(self.folder.read(name)) != digest:
                raise FaultError(
                    f"{name} has changed since the folder was saved", f"Read it before trusting it. {REWRITE}"
                )
        auto_map = self.config.get("auto_map")
        if (
            not isinstance(auto_map, dict)
            or auto_map.get("AutoTokenizer") != auto_map_of(self.tok.engine.kind)["AutoTokenizer"]
        ):
            raise FaultError(f"auto_map in {names.CONFIG} does not name this folder's code", REWRITE)
        return f"{len(hashes)} files are as release {manifest.get('release')} wrote them"

    def _round_trip(self) -> str:
        engine = self.tok.engine
        if not engine.is_lossless:
            raise NotApplicableError("this vocabulary normalises or drops text by design")
        for text in (probe.translate(dict.fromkeys(map(ord, engine.conflated))) for probe in PROBES):
            if (back := self.tok.decode(engine.encode_one(text))) != text:
                raise FaultError(
                    f"{text!r:.40} comes back as {back!r:.40}",
                    "Make the pattern match all text, and the decoder the model.",
                )
        return "text in many scripts comes back exactly"

    def _chat(self) -> str:
        templates = self.tok.settings.chat_template
        if not templates:
            raise NotApplicableError("there is none")
        from pragya_tok.hf.wrapping import to_transformers

        wrapped, remedy = to_transformers(self.tok), f"Mend {names.TEMPLATE}."
        for name in templates if isinstance(templates, dict) else [None]:
            extra = _TEMPLATE_VARIABLES.get(name, {})
            try:
                ids = wrapped.apply_chat_template(
                    _CHAT, chat_template=name, add_generation_prompt=True, return_dict=False, **extra
                )
            except Exception as error:  # A template can fail with any error.
                raise FaultError(f"it does not render: {error}", remedy) from None
            if self.tok.bos_id is not None and ids[:2] == [self.tok.bos_id] * 2:
                raise FaultError("a chat starts with two bos tokens", f"Write bos once. {remedy}")
            if not ids:
                raise FaultError("it renders nothing", remedy)
        return "it renders, with no doubled bos"

    def _remote(self) -> str:
        from transformers import AutoTokenizer

        if "auto_map" not in self.config:
            raise NotApplicableError("there is none")
        texts = encodable(self.tok.engine, PROBES)
        with library_errors("its code fails"):
            remote = AutoTokenizer.from_pretrained(self.source, trust_remote_code=True, **self.options.given())
            theirs = remote(texts)["input_ids"]
        if theirs != [self.tok.encode(text) for text in texts]:
            raise FaultError("its code gives other ids than its vocabulary", REWRITE)
        return "AutoTokenizer loads it and gives the same ids"


def _untrusted() -> str:
    raise NotApplicableError("not run without --trust-remote-code")
