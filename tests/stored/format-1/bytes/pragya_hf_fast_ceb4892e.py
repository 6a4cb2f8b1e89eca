"""Pass for a `PreTrainedTokenizerFast`, which is how xgrammar, llguidance and vLLM know that there is a backend."""

from typing import Any, ClassVar, NoReturn

from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast


class FastFace(PreTrainedTokenizerFast):
    """Goes last among the bases. The fast class's own constructor, which builds the backend at once, is passed over."""

    # Read-only properties in the fast class, which the Python class's constructor writes to.
    _added_tokens_decoder: ClassVar[dict[int, Any]] = {}
    _added_tokens_encoder = None

    def __init__(self, **kwargs: Any) -> None:
        PreTrainedTokenizerBase.__init__(self, **kwargs)

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("This vocabulary is fixed. Train a new one with pragya_tok.train(texts).")

    def set_truncation_and_padding(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("A tokenizer keeps no truncation or padding between calls. Pass them to each call.")

    def update_post_processor(self) -> None:
        self._change(
            framing=self._core.settings.framed(self._core.engine, self.add_bos_token, self.add_eos_token).framing
        )
