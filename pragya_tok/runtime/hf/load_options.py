"""The keyword arguments of `from_pretrained` and of the constructor."""

from dataclasses import fields

from pragya_tok.runtime.core import CoreTokenizer
from pragya_tok.runtime.folder.config import with_plain_tokens
from pragya_tok.runtime.folder.location import HubOptions
from pragya_tok.runtime.folder.names import OWN_KEY
from pragya_tok.runtime.settings import CARRIED, Settings
from pragya_tok.runtime.validation import Json

# Meant for `AutoTokenizer` or for the model, which often gets the same arguments.
_NOT_FOR_US = {
    "trust_remote_code",
    "code_revision",
    "use_fast",
    "config",
    "dtype",
    "torch_dtype",
    "device_map",
    "verbose",
}
_SETTINGS = {
    *("padding_side", "truncation_side", "model_max_length", "model_input_names", "chat_template", *CARRIED),
    *(
        "sanitize_control_tokens",
        "split_special_tokens",
        "clean_up_tokenization_spaces",
        "additional_special_tokens",
        "added_tokens_decoder",
    ),
}
_PIPELINE_OPTIONS = ("add_prefix_space", "do_lower_case", "strip_accents", "tokenize_chinese_chars")


def take_hub_options(kwargs: Json) -> HubOptions:
    if kwargs.pop("proxies", None):
        raise ValueError("Cannot honour proxies. Set the HTTPS_PROXY environment variable instead.")
    if token := kwargs.pop("use_auth_token", None):
        kwargs["token"] = token
    return HubOptions(**{each.name: kwargs.pop(each.name) for each in fields(HubOptions) if each.name in kwargs})


def with_overrides(core: CoreTokenizer, kwargs: Json) -> CoreTokenizer:
    given = {k: v for k, v in with_plain_tokens(kwargs).items() if k not in _NOT_FOR_US and k[0] != "_"}
    given = {key: value for key, value in given.items() if value is not None or key.endswith("_token")}
    engine, old = core.engine, core.settings
    for key in given.keys() & _PIPELINE_OPTIONS:
        changed = engine.with_options({key: (value := given.pop(key))})
        if changed is engine and value and engine.with_options({key: False}) is engine:
            raise ValueError(f"Cannot honour {key}: this vocabulary has no such option.")
        engine = changed
    ends = [given.pop(key, None) for key in ("add_bos_token", "add_eos_token")]
    unknown = [key for key in given if key not in _SETTINGS and not key.endswith("_token")]
    if unknown and "_from_pipeline" not in kwargs:  # `pipeline` hands all the model's arguments to the tokenizer too.
        raise TypeError(
            f"Cannot honour the argument {unknown[0]!r}. A tokenizer takes roles and: {', '.join(sorted(_SETTINGS))}."
        )

    own = {"framing": old.framing.to_json(), "meta": old.writes_meta}
    settings = Settings.from_config(
        engine, {**old.to_config(), "chat_template": old.chat_template, OWN_KEY: own, **given}
    )
    used = [bool(core.before), bool(core.after)]
    wanted = [now if end is None else bool(end) for now, end in zip(used, ends, strict=True)]
    has_moved = old.framing_is_outdated_by(settings.roles)
    return core.changed(settings.framed(engine, *wanted) if wanted != used or has_moved else settings, engine)
