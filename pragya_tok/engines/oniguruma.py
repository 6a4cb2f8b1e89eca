"""The regex engine of `tokenizers`, as the kernel asks about it."""

from tokenizers import Regex, normalizers

from pragya_tok.engines.validation import library_errors
from pragya_tok.kernel.charsets import Prober
from pragya_tok.kernel.syntax import Dialect
from pragya_tok.unicode import without


def _matched(pattern: str, text: str) -> str:
    with library_errors(f"tokenizers cannot read {pattern!r}"):
        unmatched = normalizers.Replace(Regex(pattern), "").normalize_str(text)
    return without(text, unmatched)


ONIGURUMA = Prober(Dialect.ONIGURUMA, _matched)
