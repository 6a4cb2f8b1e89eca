"""Put together what the tasks set aside: the validation documents, and the list of bad records."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pragya_tok.shards.manifest import MASK, PARTIAL, SKIPPED, Manifest, Shard, put_in_place
from pragya_tok.shards.worker import Job, Task
from pragya_tok.shards.writing import Place, Run, Writer

_RUN_TOKENS = 1 << 22


def write_validation(job: Job, manifest: Manifest) -> list[Shard]:
    """Each task's share is too small to be a shard of its own."""
    with Writer(job.place, "validation", 0) as writer:
        for _, outcome in sorted(manifest.outcomes.items()):
            for run in (run for shard in outcome.held for run in _runs(job.by_task, shard)):
                writer.add(run)
        writer.finish()
        return writer.commit()


def _runs(place: Place, shard: Shard) -> Iterator[Run]:
    base, layout = place.folder / shard.name, place.layout
    ids = np.memmap(base.with_suffix(".bin"), place.id_type, "r", layout.header_size)
    mask = np.memmap(base.with_suffix(MASK), bool, "r") if shard.mask_sha256 else None
    ends = layout.offsets(base.with_suffix(layout.index_suffix).read_bytes(), shard.documents)[1:]
    cuts = np.unique([0, *ends[np.searchsorted(ends, np.arange(_RUN_TOKENS, len(ids), _RUN_TOKENS))], len(ids)])
    for start, end in pairwise(cuts.tolist()):
        yield Run(
            ids[start:end], ends[(start < ends) & (ends <= end)] - start, None if mask is None else mask[start:end]
        )


def write_skipped(job: Job, tasks: list[Task], manifest: Manifest) -> None:
    """A task counted lines from the start of its part, and only now is it known how many came before."""
    path, lines_before = job.place.folder / SKIPPED, Counter[str]()
    if not manifest.skipped:
        path.unlink(missing_ok=True)
        return
    with (partial := path.with_name(f".{SKIPPED}{PARTIAL}")).open("w", encoding="ascii") as listed:
        for task in tasks:
            outcome, firsts = manifest.outcomes[task.number], []
            for part, lines in zip(task.parts, outcome.lines, strict=False):
                firsts.append(lines_before[part.source.label])
                lines_before[part.source.label] += lines
            if outcome.skipped:
                with job.skipped_path(task.number).open(encoding="ascii") as own:
                    for at, unit, number, cause in map(json.loads, own):
                        entry = {"file": task.parts[at].source.label, unit: firsts[at] + number, "cause": cause}
                        print(json.dumps(entry), file=listed)
    put_in_place(partial, path)
