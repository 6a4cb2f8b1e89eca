"""The regex engine of `tokenizers`, as the kernel asks about it."""

from tokenizers import Regex, normalizers

from pragya_tok.kernel.cutting.charsets import Prober
from pragya_tok.kernel.cutting.syntax import Dialect
from pragya_tok.runtime.unicode import without
from pragya_tok.runtime.validation import library_errors


def _matched(pattern: str, text: str) -> str:
    with library_errors(f"tokenizers cannot read {pattern!r}"):
        unmatched = normalizers.Replace(Regex(pattern), "").normalize_str(text)
    return without(text, unmatched)


ONIGURUMA = Prober(Dialect.ONIGURUMA, _matched)
