"""Divide the inputs into tasks. Only the files decide how, so any number of workers gives the same shards."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import BinaryIO

from pragya_tok.corpus.columns import row_group_sizes
from pragya_tok.corpus.inputs import Input, opened
from pragya_tok.corpus.options import BATCH_BYTES, Reading
from pragya_tok.corpus.reading import Part, format_of, is_json_lines, naming

SMALLEST_TASK, LARGEST_TASK, USUAL_TASKS = 8 << 20, 1 << 30, 64

# For each task, the number of the input that each of its parts comes from.
Plan = list[list[int]]


def task_size(total: int) -> int:
    return min(max(total // USUAL_TASKS, SMALLEST_TASK), LARGEST_TASK)


def plan(inputs: Sequence[Input], reading: Reading, size: int, joins_small: bool = True) -> Plan:
    """Each task takes about `size` bytes. One of under half that joins its neighbour: llm.c refuses a tiny shard."""
    tasks: list[list[tuple[int, int]]] = [[]]
    filled = 0
    for number, source in enumerate(inputs):
        total = source.size or 0
        for part in _parts(source, reading, -(-total // size), is_planning=True):
            if tasks[-1] and part.span != range(0) and filled + part.size > size:
                tasks.append([])
                filled = 0
            tasks[-1].append((number, part.size))
            filled += part.size
    joined = tasks[:1]
    for task in tasks[1:]:
        if joins_small and min(sum(size for _, size in each) for each in (joined[-1], task)) < size // 2:
            joined[-1] += task
        else:
            joined.append(task)
    return [[number for number, _ in task] for task in joined]


def parts_of(tasks: Plan, inputs: Sequence[Input], reading: Reading) -> list[list[Part]]:
    """Each input is divided among its places in the plan. So a change to one input moves nothing in the others."""
    places = Counter(number for task in tasks for number in task)
    parts = {number: iter(_parts(inputs[number], reading, count)) for number, count in places.items()}
    return [[next(parts[number]) for number in task] for task in tasks]


def _parts(source: Input, reading: Reading, count: int, is_planning: bool = False) -> list[Part]:
    """`count` parts, some of which may be empty; or while planning, the parts that the file can be divided into."""
    total, parts = source.size or 0, [Part(source, size=source.size or 0)]
    if count > 1:
        with naming(parts[0]), opened(source) as file:
            kind = format_of(source, file, reading)
            if not file.is_compressed and kind == "parquet":
                sizes = row_group_sizes(file.stream)
                parts = _row_groups(source, sizes, len(sizes) if is_planning else count) or parts
            elif not file.is_compressed and (is_json_lines(file, kind) or (kind == "text" and reading.split)):
                cuts = _cuts(file.stream, total, count, kind == "text" and reading.split == "paragraph")
                parts = [Part(source, range(start, end), end - start) for start, end in pairwise(cuts)]
    return parts if is_planning else parts + [Part(source, range(0))] * (count - len(parts))


def _row_groups(source: Input, sizes: list[int], count: int) -> list[Part]:
    before = [(source.size or 0) * total // max(sum(sizes), 1) for total in accumulate(sizes, initial=0)]
    cuts = [len(sizes) * share // max(count, 1) for share in range(count + 1)]
    return [Part(source, range(start, end), before[end] - before[start]) for start, end in pairwise(cuts)]


def _cuts(file: BinaryIO, total: int, count: int, by_paragraph: bool) -> list[int]:
    """Where lines, or paragraphs, start: the first such place after each even share. Two may be the same."""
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
    return [*cuts, total]
