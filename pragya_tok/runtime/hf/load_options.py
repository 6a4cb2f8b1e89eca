"""The keyword arguments of `from_pretrained` and of the constructor."""

from dataclasses import fields, replace

from pragya_tok.runtime.core import CoreTokenizer
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.config import with_plain_tokens
from pragya_tok.runtime.folder.location import HubOptions
from pragya_tok.runtime.folder.names import OWN_KEY
from pragya_tok.runtime.hf.unknown_arguments import warn_of_unknown
from pragya_tok.runtime.hf.versions import CLEANS_UP_BPE
from pragya_tok.runtime.settings import CARRIED, Settings
from pragya_tok.runtime.validation import Json

# For `AutoTokenizer` or the model, or without effect on a stock fast tokenizer that reads a `tokenizer.json`.
_PASSED_OVER = {
    *("trust_remote_code", "code_revision", "use_fast", "config", "dtype", "torch_dtype", "device_map", "verbose"),
    *("resume_download", "tokenizer_type", "legacy", "from_slow", "errors", "sp_model_kwargs", "trim_offsets"),
    *("max_length", "stride", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id", "backend"),
    *("spaces_between_special_tokens", "use_default_system_prompt", "do_basic_tokenize", "never_split"),
    CLEANS_UP_BPE,
}
_SETTINGS = {
    *("padding_side", "truncation_side", "model_max_length", "model_input_names", "chat_template", *CARRIED),
    *("split_special_tokens", "clean_up_tokenization_spaces", "additional_special_tokens", "added_tokens_decoder"),
}
# These change the ids.
_VOCABULARY_OPTIONS = ("add_prefix_space", "do_lower_case", "strip_accents", "tokenize_chinese_chars")


def take_hub_options(kwargs: Json) -> HubOptions:
    if token := kwargs.pop("use_auth_token", None):
        kwargs["token"] = token
    return HubOptions(**{each.name: kwargs.pop(each.name) for each in fields(HubOptions) if each.name in kwargs})


def with_overrides(core: CoreTokenizer, kwargs: Json) -> CoreTokenizer:
    given = {k: v for k, v in with_plain_tokens(kwargs).items() if k not in _PASSED_OVER and k[0] != "_"}
    given = {key: value for key, value in given.items() if value is not None or key.endswith("_token")}
    if "max_len" in given:
        given.setdefault("model_max_length", given.pop("max_len"))
    if given.get("gguf_file"):
        raise ValueError("Cannot honour gguf_file: this class reads the folder's own vocabulary.")
    engine, old = core.engine.with_options({"fix_mistral_regex": given.pop("fix_mistral_regex", None)}), core.settings
    for key in given.keys() & _VOCABULARY_OPTIONS:
        engine = _with_option(engine, key, given.pop(key))
    ends = [given.pop(key, None) for key in ("add_bos_token", "add_eos_token")]
    if "_from_pipeline" not in kwargs:  # `pipeline` hands all the model's arguments to the tokenizer too.
        warn_of_unknown(key for key in given if key not in _SETTINGS and not key.endswith("_token"))

    own = {"framing": old.framing.to_json(), "meta": old.writes_meta}
    settings = Settings.from_config(
        engine, {**old.to_config(), "chat_template": old.chat_template, OWN_KEY: own, **given}
    )
    settings = replace(settings, roles=old.roles).with_roles(engine, settings.roles)
    used = [bool(core.before), bool(core.after)]
    wanted = [now if end is None else bool(end) for now, end in zip(used, ends, strict=True)]
    return core.changed(settings.framed(engine, *wanted) if wanted != used else settings, engine)


def _with_option(engine: Engine, key: str, value: object) -> Engine:
    changed = engine.with_options({key: value})
    if key == "add_prefix_space":
        is_honoured = changed.adds_prefix_space == bool(value)
    else:
        is_honoured = changed is not engine or not value or engine.with_options({key: False}) is not engine
    if not is_honoured:
        raise ValueError(f"Cannot honour {key}={value}: this vocabulary has no such option.")
    return changed
