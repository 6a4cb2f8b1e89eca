"""Does the tokenizer fit the model beside it?"""

from collections.abc import Collection
from functools import partial

from pragya_tok.adapt.weights import GENERATION_CONFIG, text_config, vocabulary_tensors
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.hub.checks import Check, FaultError, NotApplicableError, run_check
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import MODEL_CONFIG
from pragya_tok.serving.chats import end_of_turn

_GROW = "Use the tokenizer that the model was trained with, or grow both together with pragya-tok extend."


def model_checks(tok: Tokenizer, model: Folder, unstated: Collection[str] = ()) -> list[Check]:
    """`unstated` roles are stand-ins that a stock tokenizer does not have, so the model need not share them."""
    remedy = "Restore the model's files."
    return [
        run_check("model rows", partial(_rows, tok, model), remedy),
        run_check("model ids", partial(_ids, tok, model, unstated), remedy),
        run_check("end of turn", partial(_end_of_turn, tok, model), remedy),
    ]


def _rows(tok: Tokenizer, model: Folder) -> str:
    stated = text_config(model.read_json(MODEL_CONFIG)).get("vocab_size")
    sizes = {tensor.name: tensor.rows for tensor in vocabulary_tensors(model, stated)}
    sizes |= {f"vocab_size in {MODEL_CONFIG}": stated} if isinstance(stated, int) else {}
    if not sizes:
        raise NotApplicableError("no model's embeddings are here")
    for name, rows in sizes.items():
        if rows < len(tok):
            raise FaultError(f"{name} covers {rows:,} ids, but the tokenizer has {len(tok):,}", _GROW)
    return f"all {len(tok):,} ids are covered by {', '.join(sizes)}"


def _ids(tok: Tokenizer, model: Folder, unstated: Collection[str]) -> str:
    config = model.read_json(MODEL_CONFIG)
    files = {MODEL_CONFIG: config | text_config(config), GENERATION_CONFIG: model.read_json(GENERATION_CONFIG)}
    compared = []
    for role, id in (("bos", tok.bos_id), ("eos", tok.eos_id), ("pad", tok.pad_id)):
        if id is None or role in unstated:
            continue
        stated = {name: ids for name, values in files.items() if (ids := _listed(values.get(f"{role}_token_id")))}
        for name, ids in stated.items():
            # A chat model may stop at several tokens, and name its base model's in config.json alone.
            stops = stated.get(GENERATION_CONFIG, []) if role == "eos" else []
            if id not in ids and not (id in stops and set(ids) <= set(stops)):
                raise _disagreement(role, id, name, ids)
        if stated:
            compared.append(role)
    if not compared:
        raise NotApplicableError("no model's config sets bos, eos or pad")
    return f"{', '.join(compared)} agree with the model's config"


def stop_ids(model: Folder) -> list[int]:
    """The ids at which `generate` stops."""
    config = model.read_json(MODEL_CONFIG)
    settings = model.read_json(GENERATION_CONFIG) or config | text_config(config)
    return _listed(settings.get("eos_token_id"))


def _end_of_turn(tok: Tokenizer, model: Folder) -> str:
    file = GENERATION_CONFIG if GENERATION_CONFIG in model.names else MODEL_CONFIG
    if file not in model.names or (end := end_of_turn(tok)) is None:
        raise NotApplicableError("there is no model, or no chat template that ends a turn with a token")
    token, stops = tok.engine.token_of(end), stop_ids(model)
    if end not in stops:
        raise FaultError(
            f"an answer ends with {token!r}, but the model stops only at the ids {stops}, so it would never stop",
            f"Set eos_token_id to {[*stops, end]} in {file}.",
        )
    return f"the model stops at {token!r}"


def _listed(value: object) -> list[int]:
    return [id for id in (value if isinstance(value, list) else [value]) if isinstance(id, int) and id >= 0]


def _disagreement(role: str, id: int | None, file: str, ids: list[int]) -> FaultError:
    return FaultError(
        f"the tokenizer's {role} id is {id}, but {file} says {ids[0] if len(ids) == 1 else ids}",
        f"Set {role}_token_id to {id} in {file}, or change the role with pragya-tok convert --{role} TOKEN.",
    )
