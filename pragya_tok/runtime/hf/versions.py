"""What differs between transformers 4 and 5."""

import transformers

_IS_V4 = transformers.__version__.startswith("4.")

CHAT_RETURNS_DICT = not _IS_V4
ENCODES_BATCHES_APART = _IS_V4  # in `_batch_encode_plus`
OTHER_SPECIALS = "additional_special_tokens" if _IS_V4 else "extra_special_tokens"
NAMED_SPECIALS = "extra_special_tokens" if _IS_V4 else "model_specific_special_tokens"
# Version 4 would save into any local folder that has the repo's name, and upload only the files that this changed.
PUSH_OPTIONS = {"use_temp_dir": True} if _IS_V4 else {}
# The releases that give a tokenizer this attribute clean up the spaces of BPE only if it is set.
CLEANS_UP_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"


def cleaned_up(tok: transformers.PreTrainedTokenizerBase, text: str, wanted: bool | None, model_type: str) -> str:
    """The text after `clean_up_tokenization_spaces`, where this release of transformers would apply that."""
    wanted = tok.clean_up_tokenization_spaces if wanted is None else wanted
    applies = wanted and (model_type != "BPE" or vars(tok).get(CLEANS_UP_BPE, True))
    return tok.clean_up_tokenization(text) if applies else text
