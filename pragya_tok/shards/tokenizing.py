"""`pragya-tok tokenize`: plan the tasks, resume what an earlier run left, and keep the manifest."""

import hashlib
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.inputs import Input, find_inputs, opened
from pragya_tok.corpus.options import Reading
from pragya_tok.progress import progress_bar
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.threads import core_count
from pragya_tok.runtime.validation import Json
from pragya_tok.shards.formats import FORMATS
from pragya_tok.shards.manifest import MANIFEST, PARTIAL, Manifest, Shard, identity
from pragya_tok.shards.on_ray import run_on_ray
from pragya_tok.shards.planning import plan, task_size
from pragya_tok.shards.processes import run_locally
from pragya_tok.shards.worker import Job, Shared, Task

LOCK = ".lock"


def tokenize_corpus(
    files: Iterable[Source],
    tok: Tokenizer,
    out: Path,
    *,
    format: str = "megatron",
    reading: Reading = Reading(),  # noqa: B008 (it is frozen)
    boundary: str | None = None,
    allow_special: Iterable[str] = (),
    shard_bytes: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Manifest:
    layout, out = FORMATS[format], out.resolve()
    boundary = boundary or ("bos" if tok.before else "eos")
    allowed = tuple(sorted(set(allow_special)))
    control = sorted(tok.control(allowed))
    job = Job(
        Shared(tok),
        allowed,
        tok.required_id(boundary),
        boundary == "bos",
        reading,
        layout,
        layout.id_type(len(tok) - 1),
        out,
    )
    found = find_inputs(files, skipping=out)
    with _claimed(out):
        inputs = [_on_disk(source, out / f".input-{number}{PARTIAL}") for number, source in enumerate(found)]
        size = shard_bytes or task_size(sum(source.size or 0 for source in inputs))
        described = {
            "format": format,
            "id_type": job.id_type,
            "tokenizer": {"kind": tok.engine.kind, "vocab_size": len(tok), "fingerprint": _fingerprint(tok, control)},
            "boundary": {"role": boundary, "id": job.boundary_id},
            "allow_special": list(allowed),
            "reading": asdict(reading),
            "shard_bytes": size,
            "inputs": list(map(identity, inputs)),
        }
        manifest = _resumed(out, described)
        recorded: dict[int, list[Shard]] = {}
        for shard in manifest.shards:
            recorded.setdefault(shard.task, []).append(shard)
        tasks = [
            Task(number, parts, recorded.get(number, [])) for number, parts in enumerate(plan(inputs, reading, size))
        ]
        _run(job, tasks, manifest, workers, ray, progress)
        if described["inputs"] != list(map(identity, inputs)):
            raise ValueError(f"An input changed while it was being read. Remove {out} and start again.")
        if not manifest.shards:
            raise ValueError("The inputs hold no documents.")
        manifest.complete = True
        manifest.write(out)
    return manifest


def _run(job: Job, tasks: list[Task], manifest: Manifest, workers: int | None, ray: str | None, progress: bool) -> None:
    by_task, tokens, started = {task.number: task.recorded for task in tasks}, 0, time.monotonic()

    def report(size: int, count: int) -> None:
        nonlocal tokens
        tokens += count
        bar.set_postfix_str(f"{tokens / max(time.monotonic() - started, 1e-3) / 1e6:.1f}M tokens/s", refresh=False)
        bar.update(size)

    def record() -> float:
        """Returns when it is next due, so that writing a large manifest takes a small share of the time."""
        before, manifest.shards = time.monotonic(), [shard for shards in by_task.values() for shard in shards]
        manifest.write(job.out)
        return time.monotonic() + 20 * (time.monotonic() - before)

    with progress_bar("Tokenizing", sum(task.size for task in tasks), progress) as bar:
        due = record()
        results = (
            run_on_ray(ray, job, tasks, workers, report)
            if ray
            else run_locally(job, tasks, workers or core_count(), report)
        )
        with closing(results):
            for task, shards in results:
                by_task[task.number] = shards
                due = record() if time.monotonic() >= due else due
        record()


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """One run at a time writes to a folder, and removes the partial files of any before it."""

    def tidy() -> None:
        for path in out.glob(f".*{PARTIAL}"):
            path.unlink(missing_ok=True)

    if not (out / MANIFEST).exists() and any(out.glob("shard-*")):
        raise ValueError(f"{out} holds shards but no {MANIFEST}. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK, timeout=0):
            tidy()
            try:
                yield
            finally:
                tidy()
                # Only a manifest that nothing depends on goes: the input can then be mended and the command run again.
                if not any(out.glob("shard-*")) and _is_ours(out):
                    (out / MANIFEST).unlink()
                with suppress(OSError):  # Windows removes it on release, and not before.
                    (out / LOCK).unlink()
    except Timeout:
        raise OSError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None


def _is_ours(out: Path) -> bool:
    try:
        return not Manifest.read(out).shards
    except (ValueError, OSError):
        return False


def _on_disk(source: Input, spool: Path) -> Input:
    """Workers open inputs by their full path, so what comes from a pipe is written down first."""
    if source.path and source.size is not None:
        return Input(source.path.resolve(), source.label, source.size)
    with opened(source) as file, spool.open("wb") as copy:
        shutil.copyfileobj(file.stream, copy)
    return Input(spool, source.label, spool.stat().st_size)


def _fingerprint(tok: Tokenizer, control: list[str]) -> str:
    return hashlib.sha256(tok.engine.data + "\0".join([tok.engine.kind, *control]).encode()).hexdigest()


def _resumed(out: Path, job: Json) -> Manifest:
    if not (out / MANIFEST).exists():
        return Manifest(job, [])
    old = Manifest.read(out)
    changed = [key for key in ("inputs", "allow_special", *job) if old.job.get(key) != job[key]]
    if changed:
        before = old.job.get("inputs") or []
        files = [entry["path"] for entry in job["inputs"] if entry not in before]
        what = f"the inputs have changed ({files[0]})" if files else f"the {changed[0].replace('_', ' ')} has changed"
        raise ValueError(
            f"Cannot resume in {out}: {what} since it was begun. Choose another folder, or remove this one."
        )
    return old
