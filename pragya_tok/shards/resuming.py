"""What a new run may keep of an earlier one in the same folder."""

import logging
from collections.abc import Callable
from pathlib import Path

from pragya_tok.corpus.inputs import STDIN
from pragya_tok.runtime.validation import Json
from pragya_tok.shards.manifest import BY_TASK, MANIFEST, MASK, Manifest
from pragya_tok.shards.planning import Plan

_OPTIONS = {
    "format": "--format",
    "boundary": "--boundary",
    "allow_special": "--allow-special",
    "validation": "--validation",
    "shard_bytes": "--shard-mb",
    "reading": "--field, --split or --input-format",
    "chats": "--chats, or the chat template,",
}
# Manifest version 1 had neither option.
_AS_IN_VERSION_1 = {"validation": 0, "chats": {"mode": "joined"}}


def earlier_run(out: Path) -> Manifest | None:
    if not (out / MANIFEST).exists():
        return None
    old = Manifest.read(out)
    old.job = _AS_IN_VERSION_1 | old.job
    return old


def resumed(out: Path, old: Manifest, job: Json, plan_of_version_1: Callable[[], Plan]) -> Manifest:
    """The earlier plan, with the outcome of each task that no changed input feeds."""
    before, now = old.job.get("inputs") or [], job["inputs"]
    changed = {number for number, (one, other) in enumerate(zip(before, now, strict=False)) if one != other}
    reasons = [
        f"{_OPTIONS.get(key, 'the tokenizer')} has" for key in job if key != "inputs" and old.job.get(key) != job[key]
    ]
    # Other text in a pipe is another corpus, and what the finished shards hold may exist nowhere else.
    is_replaced = old.complete and any(now[number]["path"] == STDIN for number in changed)
    if [each["path"] for each in before] != [each["path"] for each in now] or is_replaced or (changed and not old.plan):
        reasons.insert(0, "the inputs have")
    if reasons:
        raise ValueError(
            f"Cannot resume in {out}: {reasons[0]} changed since it was begun. "
            "Choose another folder, or remove this one."
        )
    plan = old.plan or plan_of_version_1()
    kept = {task: outcome for task, outcome in old.outcomes.items() if changed.isdisjoint(plan[task])}
    if len(kept) < len(old.outcomes):
        more = f" and {len(changed) - 1} more" * (len(changed) > 1)
        logging.getLogger("pragya_tok").warning(
            "The shards of %s%s are made again, as the text has changed.", now[min(changed)]["path"], more
        )
    return Manifest(job, plan, kept) if changed else Manifest(job, plan, kept, old.validation, old.complete)


def remove_unrecorded(out: Path, manifest: Manifest) -> None:
    """A task that is run again may make fewer shards than it did."""
    recorded = {shard.name for outcome in manifest.outcomes.values() for shard in (*outcome.shards, *outcome.held)}
    recorded.update(shard.name for shard in manifest.validation)
    for pattern in ("shard-[0-9]*-[0-9]*.*", "validation-[0-9]*.*", f"{BY_TASK}/held-*"):
        for path in out.glob(pattern):
            if path.stem not in recorded and path.suffix in (".bin", ".idx", ".offsets", MASK):
                path.unlink()
