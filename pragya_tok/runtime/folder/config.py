"""Read `tokenizer_config.json` with the chat templates beside it, and the vocabulary that it names."""

from collections.abc import Iterable

from pragya_tok.runtime.engine import AnyEngine
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, EXPORT, OWN_KEY, READABLE_FORMATS, is_plain_name, template_key
from pragya_tok.runtime.validation import Json, LoadError, json_field, naming_errors


def read_config(folder: Folder) -> Json:
    config = folder.read_json(CONFIG)
    if config.get(OWN_KEY) is None:
        config.pop(OWN_KEY, None)
    else:
        with naming_errors(f"{folder.label}/{CONFIG}"):
            if (format := json_field(config, OWN_KEY, dict).get("format")) not in READABLE_FORMATS:
                raise ValueError(f"it has format {format!r}, which this release cannot read. Upgrade pragya-tok")
    if templates := {key: name for name in folder.names if (key := template_key(name))}:
        config["chat_template"] = {key: folder.path(name).read_text("utf-8-sig") for key, name in templates.items()}
    return with_plain_tokens(config)


def read_named_vocabulary(folder: Folder, own: Json, kinds: Iterable[type[AnyEngine]]) -> AnyEngine:
    """`own` is what the config holds under OWN_KEY."""
    name = own.get("vocabulary")
    if name is not None and not is_plain_name(name):
        raise LoadError(f"{folder.label}/{CONFIG}", f"{name!r} is not the name of a file in that folder")
    if name and name not in folder.names:
        raise FileNotFoundError(f"Cannot load {folder.label}: {CONFIG} names {name}, which is missing.")
    for kind in kinds:
        if kind.kind == own.get("kind") and bool(kind.file_name) == bool(name):
            with naming_errors(f"{folder.label}/{name}"):
                engine = kind(folder.read(name) if name else b"")
            engine.has_export = EXPORT in folder.names
            return engine
    raise LoadError(folder.label, f"this code does not read its kind, {own.get('kind')!r}. Load it with AutoTokenizer")


def with_plain_tokens(config: Json) -> Json:
    """Reduce the several ways in which transformers names a special token to one."""

    def plain(token: object) -> object:
        return token.get("content") if isinstance(token, dict) else getattr(token, "content", token)

    config = dict(config)
    for key in ("extra_special_tokens", "model_specific_special_tokens"):
        extra = config.pop(key, None) or {}
        config |= extra if isinstance(extra, dict) else {"additional_special_tokens": extra}
    if isinstance(extra := config.get("additional_special_tokens"), list | tuple):
        config["additional_special_tokens"] = list(map(plain, extra))
    return {key: plain(value) if key.endswith("_token") else value for key, value in config.items()}
