"""`pragya-tok verify`: does a folder hold a sound tokenizer? No code of the folder's runs unless it is trusted."""

from collections import Counter
from functools import partial

from pragya_tok.api.loading import load_folder
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.folder.bundling import BUNDLE_NAME
from pragya_tok.formats.export import disagreement, encodable
from pragya_tok.hub.checks import REWRITE, Check, FaultError, NotApplicableError, run_check
from pragya_tok.hub.code_check import check_code
from pragya_tok.hub.model_checks import model_checks
from pragya_tok.kinds.probes import PROBES
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.contents import portable
from pragya_tok.runtime.folder.location import HubOptions, Source, open_folder
from pragya_tok.runtime.folder.manifest import probe_record, tokens_hash, written_files
from pragya_tok.runtime.post_processor import framing_of
from pragya_tok.runtime.settings import Templates, parsed_templates
from pragya_tok.runtime.validation import Json, json_field, library_errors, parse_json
from pragya_tok.serving.chats import CHAT
from pragya_tok.serving.stacks import Verdict, verdicts

_WRITE_CONFIG = "Write the config again: pragya-tok convert FOLDER FOLDER --force."
_TOOL = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}}}
# What the templates with these names need in order to render.
_TEMPLATE_VARIABLES: dict[str | None, Json] = {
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
            "code": lambda: check_code(self.folder, type(self.tok.engine)),
            "round trip": self._round_trip,
            "kernel": self._kernel,
            "chat template": self._chat,
            "remote code": self._remote if trust_remote_code else _untrusted,
        }
        return [
            loading,
            *(run_check(name, step, REWRITE) for name, step in steps.items()),
            *model_checks(self.tok, self.folder, self._unstated_roles()),
        ]

    def stacks(self) -> list[Verdict]:
        """Where the tokenizer will run. It has to have passed `checks`."""
        from transformers import AutoTokenizer

        load = partial(AutoTokenizer.from_pretrained, self.source, trust_remote_code=False, **self.options.given())
        return verdicts(self.tok, self.folder, load)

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

    def _manifest(self) -> Json:
        if names.MANIFEST in self.folder.names:
            return self.folder.read_json(names.MANIFEST)
        if any(map(names.is_entry, self.folder.names)):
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
            framing = framing_of(parse_json(text.encode()))
        if framing != self.tok.settings.framing:
            raise FaultError(f"{names.EXPORT} frames a text otherwise than the config says", REWRITE)
        return f"{names.EXPORT} gives the same ids and framing"

    def _probes(self) -> str:
        manifest, engine = self._manifest(), self.tok.engine
        probes = json_field(manifest, "probes", list)
        for stored in probes:
            text = json_field(stored if isinstance(stored, dict) else {}, "text", str)
            if probe_record(engine, text) != stored:
                raise FaultError(f"{text!r:.50} no longer encodes or decodes as when the folder was saved", REWRITE)
        if manifest.get("tokens") != tokens_hash(engine):
            raise FaultError("the tokens or their ids have changed since the folder was saved", REWRITE)
        return f"every token, and the ids and decodes of {len(probes)} texts, are as saved"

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

    def _kernel(self) -> str:
        if reason := self.tok.engine.why_not_on_kernel():
            raise NotApplicableError(f"its library does the encoding, as {reason}")
        return "with pragya-tok installed, it encodes on the compiled kernel"

    def _chat(self) -> str:
        templates = self.tok.settings.chat_template
        if not templates:
            raise NotApplicableError("there is none")
        from pragya_tok.runtime.hf.tokenizer import BaseTokenizer

        wrapped, remedy = BaseTokenizer(self.tok), f"Mend {names.TEMPLATE}."
        for name in templates if isinstance(templates, dict) else [None]:
            call = {"chat_template": name, "add_generation_prompt": True, **_TEMPLATE_VARIABLES.get(name, {})}
            try:
                ids, unprotected = (
                    wrapped.apply_chat_template(CHAT, return_dict=False, sanitize_control_tokens=protects, **call)
                    for protects in (True, False)
                )
            except Exception as error:  # A template can fail with any error.
                raise FaultError(f"it does not render: {error}", remedy) from None
            if self.tok.bos_id is not None and ids[:2] == [self.tok.bos_id] * 2:
                raise FaultError("a chat starts with two bos tokens", f"Write bos once. {remedy}")
            if not ids:
                raise FaultError("it renders nothing", remedy)
            if lost := Counter(unprotected) - Counter(ids):
                token = self.tok.engine.token_of(max(lost, key=lambda id: id in self.tok.engine.special_ids.values()))
                raise FaultError(f"it writes {token!r} in a way that cannot be told from a message's text", remedy)
        if (copy := parsed_templates(self.config.get("chat_template"))) and _rendering(copy) != _rendering(templates):
            raise FaultError(f"its copy in {names.CONFIG}, which Ollama and TGI read, is not the same", _WRITE_CONFIG)
        if self.config.get("split_special_tokens") and names.EXPORT in self.folder.names:
            problem = "the stock class would spell its tokens as text, because the config sets split_special_tokens"
            raise FaultError(problem, _WRITE_CONFIG)
        return "it renders, with its control tokens and no doubled bos"

    def _remote(self) -> str:
        from transformers import AutoTokenizer
        from transformers.dynamic_module_utils import get_class_from_dynamic_module

        if "auto_map" not in self.config:
            raise NotApplicableError("there is none")
        texts, options = encodable(self.tok.engine, PROBES), self.options.given()
        with library_errors("its code fails"):
            loaded = [AutoTokenizer.from_pretrained(self.source, trust_remote_code=True, **options)]
            # Here the entry file turns to the installed package, so the code that others will run is loaded by name.
            for name in filter(BUNDLE_NAME.fullmatch, written_files(self.folder)):
                reference = f"{name.removesuffix('.py')}.{names.CLASS_NAME}"
                standalone = get_class_from_dynamic_module(reference, self.source, **options)
                loaded.append(standalone.from_pretrained(self.source, **options))
            results = [tok(texts)["input_ids"] for tok in loaded]
        if any(ids != [self.tok.encode(text) for text in texts] for ids in results):
            raise FaultError("its code gives other ids than its vocabulary", REWRITE)
        return "AutoTokenizer loads it and gives the same ids"


def _rendering(templates: Templates) -> dict[str, str]:
    """The templates, less what changes no chat."""
    named = templates if isinstance(templates, dict) else {"default": templates or ""}
    return {name: portable(text).replace("\r\n", "\n").removesuffix("\n") for name, text in named.items()}


def _untrusted() -> str:
    raise NotApplicableError("not run without --trust-remote-code")
