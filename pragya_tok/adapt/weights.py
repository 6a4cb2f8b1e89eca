"""A model's safetensors files: which tensors have a row for each id, read from the headers alone."""

import re
from dataclasses import dataclass

from safetensors import safe_open

from pragya_tok.runtime.folder.location import Folder, Repo
from pragya_tok.runtime.validation import Json, library_errors

GENERATION_CONFIG = "generation_config.json"
INDEX_SUFFIX = ".safetensors.index.json"
_BY_ID = re.compile(
    r"((^|\.)(embed_tokens|wte|word_embeddings?|shared|tok_embeddings|token_embeddings?|tok_emb|embed_in|embed_out"
    r"|lm_head|vocab_projector|lm_head\.decoder|predictions|predictions\.decoder|backbone\.embeddings?)|^output|^decoder)"
    r"\.(weight|bias)$|^final_logits_bias$"
)


@dataclass(frozen=True)
class Tensor:
    name: str
    file: str
    shape: tuple[int, ...]

    @property
    def rows(self) -> int:
        return self.shape[-1 if self.name == "final_logits_bias" else 0]


def weight_files(folder: Folder) -> list[str]:
    """Raises `ValueError` if an index names a shard that is not there."""
    for index in (name for name in folder.names if name.endswith(INDEX_SUFFIX)):
        listed = folder.read_json(index).get("weight_map")
        if isinstance(listed, dict) and (missing := sorted(set(map(str, listed.values())) - set(folder.names))):
            raise ValueError(f"{index} names {missing[0]}, which is not in the folder")
    return [name for name in folder.names if name.endswith(".safetensors") and not name.startswith("adapter_")]


def text_config(config: Json) -> Json:
    """The part of a model's config that describes its language model."""
    inner = config.get("text_config")
    return inner if isinstance(inner, dict) and "vocab_size" in inner else config


def vocabulary_tensors(folder: Folder, vocab_size: int | None) -> list[Tensor]:
    """The embeddings, output head and its bias: by their usual names, and failing that by the config's size."""
    tensors = [
        Tensor(name, file, shape)
        for file in weight_files(folder)
        for name, shape in _shapes(folder, file).items()
        if shape
    ]
    named = [tensor for tensor in tensors if _BY_ID.search(tensor.name)]
    sized = [tensor for tensor in tensors if tensor.rows == vocab_size and len(tensor.shape) <= 2]
    # If few tensors have that size, it is not also some layer's width, so all of them are by id.
    return list(dict.fromkeys(named + sized)) if len(sized) <= 4 and not _is_width(tensors, vocab_size) else named


def _is_width(tensors: list[Tensor], size: int | None) -> bool:
    is_positional = any(re.search("pos|wpe", tensor.name) and tensor.rows == size for tensor in tensors)
    return is_positional or any(size in tensor.shape[1:] and tensor.name != "final_logits_bias" for tensor in tensors)


def _shapes(folder: Folder, file: str) -> dict[str, tuple[int, ...]]:
    with library_errors(f"the header of {file} cannot be read"):
        if isinstance(folder, Repo):
            from huggingface_hub import HfApi

            header = HfApi().parse_safetensors_file_metadata(
                folder.repo_id, folder.prefix + file, revision=folder.commit, token=folder.options.token
            )
            return {name: tuple(tensor.shape) for name, tensor in header.tensors.items()}
        with safe_open(folder.path(file), "np") as opened:
            return {name: tuple(opened.get_slice(name).get_shape()) for name in opened.keys()}  # noqa: SIM118
