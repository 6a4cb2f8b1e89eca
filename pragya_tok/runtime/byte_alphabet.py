"""GPT-2's printable alphabet, which spells any bytes as a token string (a space is `Ġ`)."""

_PLAIN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = [byte for byte in range(256) if byte not in _PLAIN]
_TO_PRINTABLE = {byte: 256 + place for place, byte in enumerate(_SHIFTED)}
# Latin-1 characters outside the alphabet go to one that Latin-1 lacks, so that encoding them fails.
_FROM_PRINTABLE = {**dict.fromkeys(_SHIFTED, 0xFFFD), **{char: byte for byte, char in _TO_PRINTABLE.items()}}


def printable(data: bytes) -> str:
    return data.decode("latin-1").translate(_TO_PRINTABLE)


def from_printable(token: str) -> bytes | None:
    try:
        return token.translate(_FROM_PRINTABLE).encode("latin-1")
    except UnicodeEncodeError:
        return None
