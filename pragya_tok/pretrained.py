"""The transformers classes of the package: any source, the kernel, and a verified push."""

import tempfile
from typing import Any

from pragya_tok.api.loading import load
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.hf.load_options import take_hub_options
from pragya_tok.runtime.hf.tokenizer import BaseTokenizer, FastInterface


class PragyaPythonTokenizer(BaseTokenizer):
    """The class for the kinds of vocabulary that tools should not take for a `PreTrainedTokenizerFast`."""

    def __init__(self, tokenizer_file: Source | Tokenizer | None = None, **settings: Any) -> None:
        if tokenizer_file is None:
            raise ValueError(f"{type(self).__name__} needs a vocabulary. Pass tokenizer_file, or use from_pretrained.")
        super().__init__(tokenizer_file if isinstance(tokenizer_file, Tokenizer) else load(tokenizer_file), **settings)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Source, **kwargs: object) -> BaseTokenizer:
        """Load a vocabulary's file, a folder or a Hub repo. Other arguments replace its settings.

        >>> tok = PragyaTokenizer.from_pretrained("my-model", revision="main", padding_side="right")
        """
        source = pretrained_model_name_or_path
        core = load(source, **take_hub_options(kwargs).given())
        own_class = _class_for(core) if cls in (PragyaTokenizer, PragyaPythonTokenizer) else cls
        return own_class(core, **{"name_or_path": str(source), **kwargs})

    def push_to_hub(  # type: ignore[override]
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        force: bool = False,
    ) -> object:
        """Verify the tokenizer and upload it in one commit, as `pragya-tok push` does.

        A new repo is private unless `private=False`. `force` allows a change to the ids of a published tokenizer.
        The other arguments are as in transformers.

        >>> tok.push_to_hub("me/my-model", commit_message="Add the tokenizer")
        """
        from pragya_tok.hub.push import push

        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return push(
                folder,
                repo_id,
                public=private is False,
                revision=revision,
                create_pr=create_pr,
                force=force,
                token=token,
                commit_message=commit_message,
                commit_description=commit_description,
            ).commit


class PragyaTokenizer(PragyaPythonTokenizer, FastInterface):
    """A transformers tokenizer over a vocabulary's file, or over what `pragya_tok.load` or `train` returns.

    `tokenizer_file` is either of those. `settings`, such as `padding_side`, replace the tokenizer's own.

    >>> tok = PragyaTokenizer(tokenizer_file="my-model/pragya.tokenizer.json")
    >>> batch = tok(["Hello", "Hello, world"], padding=True, return_tensors="np")
    """


def to_transformers(tok: Tokenizer, **settings: object) -> BaseTokenizer:
    """Wrap a tokenizer in a `PreTrainedTokenizer` with the same ids. `settings` are as for `from_pretrained`.

    >>> pragya_tok.to_transformers(pragya_tok.load("byte"), padding_side="left")("hi")["input_ids"]
    [1, 108, 109, 2]
    """
    return _class_for(tok)(tok, **settings)


def _class_for(tok: Tokenizer) -> type[PragyaPythonTokenizer]:
    """vLLM would ask a fast class for a backend, which a vocabulary with no export lacks."""
    is_fast = tok.engine.has_fast_interface and tok.engine.has_export is not False
    return PragyaTokenizer if is_fast else PragyaPythonTokenizer
