"""The two code files of a folder: a bundle of this code, and the small entry to it that `auto_map` names."""

from pragya_tok.runtime.folder.manifest import content_hash
from pragya_tok.runtime.folder.names import BUNDLE_PREFIX, ENTRY_PREFIX

# Written line by line, because transformers takes any line that starts with `from .` for an import of this file's.
_ENTRY_LINES = (
    '"""The entry that `AutoTokenizer.from_pretrained(..., trust_remote_code=True)` follows."""',
    "",
    "try:",
    "    # Where the pragya-tok package is installed, it gives the same tokenizer on a compiled kernel.",
    "    from pragya_tok.format_2 import PragyaTokenizer",
    "except ImportError:",
    "    from .{bundle} import PragyaTokenizer",
    "",
)


def code_files(bundle: bytes) -> dict[str, bytes]:
    """The names end in a digest. transformers 4 keeps modules by their folder's base name, and would mix two up."""
    digest = content_hash(bundle)[:8]
    entry = "\n".join(_ENTRY_LINES).format(bundle=f"{BUNDLE_PREFIX}_{digest}")
    return {f"{ENTRY_PREFIX}_{digest}.py": entry.encode(), f"{BUNDLE_PREFIX}_{digest}.py": bundle}
