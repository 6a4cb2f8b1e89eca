"""What a vocabulary does not say about itself: which tokens have roles (bos, pad...), framing, sides, templates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any

from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.names import OWN_KEY
from pragya_tok.runtime.framing import Framing, Part
from pragya_tok.runtime.validation import Json

Templates = str | dict[str, str] | None  # one chat template, or several by name

ROLES = ("bos", "eos", "pad", "unk", "mask", "cls", "sep")
SIDES = ("left", "right")
FRAMINGS = {"none": (False, False), "bos": (True, False), "eos": (False, True), "both": (True, True)}
USUAL_NAMES = {
    "pad": ("<pad>", "[PAD]", "<|pad|>"),
    "bos": ("<bos>", "<s>", "[CLS]", "<|bos|>", "<|begin_of_text|>"),
    "eos": ("<eos>", "</s>", "[SEP]", "<|endoftext|>", "<|end_of_text|>"),
    "unk": ("<unk>", "[UNK]"),
    "mask": ("<mask>", "[MASK]"),
}
# transformers writes a number above this for "no limit".
NO_LIMIT = 10**20
# Settings that only transformers reads, which are kept as they come.
CARRIED = ("response_template", "chat_control_tokens", "sanitize_control_tokens", "processor_class")


@dataclass(frozen=True)
class Settings:
    roles: dict[str, str]
    framing: Framing
    padding_side: str
    truncation_side: str
    model_max_length: int | None
    split_special_tokens: bool
    clean_up_tokenization_spaces: bool
    model_input_names: list[str]
    chat_template: Templates
    writes_meta: bool
    carried: Json
    templates_in_config: bool = False

    @classmethod
    def from_config(cls, engine: Engine, given: Json) -> "Settings":
        """Each setting comes from the config, then from the vocabulary's file, then from convention."""
        config = {**engine.stated_config(), **given}
        own = _typed(config, OWN_KEY, dict, {})
        check_added_tokens(engine, config)
        framing = Framing.from_json(own["framing"]) if "framing" in own else engine.stated_framing()
        if framing and (unknown := [id for id in framing.ids if engine.token_of(id) is None]):
            raise ValueError(f"the framing uses id {unknown[0]}, which has no token")
        roles = _roles(engine, config, framing)
        if framing is None:
            ends = (roles.get(role) if config.get(f"add_{role}_token") else None for role in ("bos", "eos"))
            bos, eos = (None if token is None else engine.id_of(token) for token in ends)
            framing = Framing.of(bos, eos)
        length = _typed(config, "model_max_length", int | float, NO_LIMIT)
        return cls(
            roles=roles,
            framing=framing,
            padding_side=checked_side("padding_side", config.get("padding_side") or default_side(framing)),
            truncation_side=checked_side("truncation_side", config.get("truncation_side") or "right"),
            model_max_length=int(length) if 0 < length < NO_LIMIT else None,
            split_special_tokens=_typed(config | own, "split_special_tokens", bool, engine.splits_special_tokens),
            clean_up_tokenization_spaces=_typed(config, "clean_up_tokenization_spaces", bool, False),
            model_input_names=list(_typed(config, "model_input_names", list | tuple, ["input_ids", "attention_mask"])),
            chat_template=parsed_templates(config.get("chat_template")),
            writes_meta=bool(own.get("meta")),
            carried={key: config[key] for key in CARRIED if config.get(key)},
        )

    def to_config(self) -> Json:
        """The keys that transformers knows. An absent role is written too, so that it is not guessed again."""
        names = ("padding_side", "truncation_side", "split_special_tokens", "clean_up_tokenization_spaces")
        return {
            **self.carried,
            **{f"{role}_token": self.roles.get(role) for role in (*ROLES, *self.roles)},
            **{name: getattr(self, name) for name in names},
            "model_max_length": self.model_max_length or 10**30,
            "model_input_names": self.model_input_names,
        }

    def with_roles(self, engine: Engine, roles: Mapping[str, str]) -> "Settings":
        """Where the framing used the old bos or eos, it uses the new one. Every change of a role follows this rule."""
        changed = replace(self, roles=dict(roles))
        ids = {role: require_token(engine, token, role) for role, token in roles.items()}
        before, after = self.framing.around()
        ends = {"bos": before[:1], "eos": after[-1:]}
        moved = {
            used[0]: ids[role]
            for role, used in ends.items()
            if used and roles.get(role) not in (None, self.roles.get(role))
        }
        if moved and ends["bos"] == ends["eos"]:  # One token had both roles, so its places cannot be told apart.
            return changed.framed(engine, True, True)
        return replace(changed, framing=self.framing.replaced(moved))

    def framed(self, engine: Engine, bos: bool, eos: bool) -> "Settings":
        first, last = (role_id(engine, self.roles, role) if on else None for role, on in (("bos", bos), ("eos", eos)))
        repeats_bos = self.framing.pair.count(Part(self.framing.single[0].source, 1)) > (first == last)
        return replace(self, framing=Framing.of(first, last, repeats_bos))


def role_id(engine: Engine, roles: Mapping[str, str], role: str) -> int:
    if role not in roles:
        raise ValueError(
            f"This tokenizer has no {role} token. Give the role to an existing token, with pragya-tok convert --{role} "
            f"TOKEN, tok.with_settings({role}=TOKEN) or, in transformers, tok.{role}_token = TOKEN."
        )
    return require_token(engine, roles[role], role)


def require_token(engine: Engine, token: str, role: str | None = None) -> int:
    id = engine.id_of(token)
    if id is None:
        advice = "Pad with" if role == "pad" else "Use"
        raise ValueError(
            f"Cannot add {token!r}: the vocabulary is fixed at {engine.size:,} ids. "
            f"{advice} an existing token, or run pragya-tok extend."
        )
    return id


def check_added_tokens(engine: Engine, config: Json) -> None:
    for id, entry in _typed(config, "added_tokens_decoder", dict, {}).items():
        token = str(entry.get("content") if isinstance(entry, dict) else entry)
        if str(found := require_token(engine, token)) != str(id):
            raise ValueError(f"the config gives {token!r} the id {id}, but the vocabulary gives it {found}")
    for token in _typed(config, "additional_special_tokens", list | tuple, []):
        require_token(engine, str(token))


def checked_side(name: str, side: object) -> str:
    if side not in SIDES:
        raise ValueError(f"{name} must be 'left' or 'right', not {side!r}")
    return str(side)


def default_side(framing: Framing) -> str:
    return "right" if framing.around()[1] else "left"


def _typed(config: Json, key: str, kind: type | UnionType, default: object) -> Any:
    if config.get(key) is None:
        return default
    if not isinstance(config[key], kind):
        raise ValueError(f'"{key}" cannot be {config[key]!r:.60}')
    return config[key]


def _roles(engine: Engine, config: Json, framing: Framing | None) -> dict[str, str]:
    found = {
        role: next((name for name in names if name in engine.specials), None) for role, names in USUAL_NAMES.items()
    }
    before, after = framing.around() if framing else ([], [])
    if before:
        found["bos"] = engine.token_of(before[0])
    if after:
        found["eos"] = engine.token_of(after[-1])
    if before and after and engine.stated_framing():
        found |= {"cls": found["bos"], "sep": found["eos"]}
    for key, token in config.items():
        if key.endswith("_token") and (isinstance(token, str) or key.removesuffix("_token") in ROLES):
            found[key.removesuffix("_token")] = _typed(config, key, str, None)
    roles = {role: token for role, token in (found | {"pad": found["pad"] or found["eos"]}).items() if token}
    for role, token in roles.items():
        require_token(engine, token, role)
    return roles


def parsed_templates(value: object) -> Templates:
    if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
        value = {entry.get("name"): entry.get("template") for entry in value}
    if isinstance(value, dict) and all(isinstance(text, str) for item in value.items() for text in item):
        return value["default"] if value.keys() == {"default"} else dict(value) or None
    if value is None or isinstance(value, str):
        return value
    raise ValueError('"chat_template" must be a string, or a list of named templates')
