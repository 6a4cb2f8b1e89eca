"""Compressed files, each with its format's own library."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
# What reading a damaged file raises.
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# `zstd --long=31`, as large public dumps use, needs a window of 2 GB.
_ZSTD_OPTIONS = {int(zstd.DecompressionParameter.window_log_max): 31}


def decompressing(file: io.BufferedReader) -> io.BufferedIOBase | None:
    """The file's content, if it starts as a compressed file does."""
    head = file.peek(10)
    if head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file, mode="rb")
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):  # pzstd starts with a frame that holds no text.
        return zstd.ZstdFile(file, options=_ZSTD_OPTIONS)
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(file)
    return bz2.BZ2File(file) if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", head) else None
