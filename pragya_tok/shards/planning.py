"""Divide the inputs into tasks. Only the files decide how, so any number of workers gives the same shards."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

from pragya_tok.corpus.inputs import Input, opened
from pragya_tok.corpus.options import BATCH_BYTES, Reading
from pragya_tok.corpus.reading import Part, format_of, is_json_lines, naming
from pragya_tok.corpus.tables import row_group_sizes

SMALLEST_TASK, LARGEST_TASK, USUAL_TASKS = 8 << 20, 1 << 30, 64


def task_size(total: int) -> int:
    return min(max(total // USUAL_TASKS, SMALLEST_TASK), LARGEST_TASK)


def plan(inputs: Iterable[Input], reading: Reading, size: int) -> list[list[Part]]:
    """Each task is a run of parts of about `size` bytes in all."""
    tasks: list[list[Part]] = [[]]
    filled = 0
    for source in inputs:
        with naming(Part(source)):
            parts = list(_parts(source, reading, size))
        for part in parts:
            if tasks[-1] and filled + part.size > size:
                tasks.append([])
                filled = 0
            tasks[-1].append(part)
            filled += part.size
    return tasks


def _parts(source: Input, reading: Reading, size: int) -> Iterator[Part]:
    total = source.size or 0
    if total > size:
        with opened(source) as file:
            kind = format_of(source, file, reading)
            if not file.is_compressed and kind == "parquet":
                yield from _row_groups(source, row_group_sizes(file.stream))
                return
            if not file.is_compressed and (is_json_lines(file, kind) or (kind == "text" and reading.split)):
                by_paragraph = kind == "text" and reading.split == "paragraph"
                cuts = _cuts(file.stream, total, -(-total // size), by_paragraph)
                yield from (Part(source, range(start, end), end - start) for start, end in pairwise(cuts))
                return
    yield Part(source, size=total)


def _row_groups(source: Input, sizes: list[int]) -> Iterator[Part]:
    total, whole, before = source.size or 0, max(sum(sizes), 1), 0
    for group, size in enumerate(sizes):
        yield Part(source, range(group, group + 1), total * (before + size) // whole - total * before // whole)
        before += size


def _cuts(file: BinaryIO, total: int, count: int, by_paragraph: bool) -> list[int]:
    """Where lines, or paragraphs, start: the first such place after each even share."""
    cuts = [0]
    for target in (total * share // count for share in range(1, count)):
        if target >= cuts[-1]:
            file.seek(target)
            is_line_start = False
            while line := file.readline(BATCH_BYTES):
                if line.endswith(b"\n") and (not by_paragraph or (is_line_start and not line.strip(b" \t\r\n"))):
                    break
                is_line_start = line.endswith(b"\n")
            cuts.append(file.tell())
    return sorted({*cuts, total})
