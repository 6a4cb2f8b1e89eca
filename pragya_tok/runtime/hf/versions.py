"""What differs between transformers 4 and 5."""

import transformers

_IS_V4 = transformers.__version__.startswith("4.")

CHAT_RETURNS_DICT = not _IS_V4
OTHER_SPECIALS = "additional_special_tokens" if _IS_V4 else "extra_special_tokens"
NAMED_SPECIALS = "extra_special_tokens" if _IS_V4 else "model_specific_special_tokens"
# Version 4 would save into any local folder that has the repo's name, and upload only the files that this changed.
PUSH_OPTIONS = {"use_temp_dir": True} if _IS_V4 else {}
