"""`pragya-tok tokenize`: plan the tasks, resume what an earlier run left, and keep the manifest."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path

from filelock import FileLock, Timeout

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.inputs import Input, find_inputs, opened
from pragya_tok.corpus.options import Reading
from pragya_tok.corpus.reading import read_part
from pragya_tok.corpus.records import Records
from pragya_tok.progress import progress_bar
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.threads import core_count
from pragya_tok.runtime.validation import Json
from pragya_tok.shards.chats import is_chat
from pragya_tok.shards.formats import FORMATS
from pragya_tok.shards.gathering import write_skipped, write_validation
from pragya_tok.shards.manifest import BY_TASK, MANIFEST, PARTIAL, SKIPPED, Manifest, identity
from pragya_tok.shards.on_ray import run_on_ray
from pragya_tok.shards.planning import parts_of, plan, task_size
from pragya_tok.shards.processes import run_locally
from pragya_tok.shards.resuming import earlier_run, remove_unrecorded, resumed
from pragya_tok.shards.worker import Job, Shared, Task
from pragya_tok.shards.writing import Place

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
    validation: float = 0,
    chats: str | None = None,
    skip_bad: bool = False,
    shard_bytes: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Manifest:
    place = Place(out := out.resolve(), FORMATS[format], FORMATS[format].id_type(len(tok) - 1))
    boundary, allowed = boundary or ("bos" if tok.before else "eos"), tuple(sorted(set(allow_special)))
    boundary_id, fingerprint = tok.required_id(boundary), _fingerprint(tok, sorted(tok.control(allowed)))
    if chats not in (None, "joined") and not tok.settings.chat_template:
        raise ValueError(f"--chats {chats} needs a chat template. Add one with pragya-tok convert --chat-template.")
    found = find_inputs(files, skipping=out)
    with _claimed(out):
        inputs = [_on_disk(source, out / f".input-{number}{PARTIAL}") for number, source in enumerate(found)]
        old = earlier_run(out)
        # A mended input has another size, which must not move the bounds of the shards that are finished.
        size = shard_bytes or (old and old.job["shard_bytes"]) or task_size(sum(each.size or 0 for each in inputs))
        described: Json = {
            "format": format,
            "tokenizer": {"kind": tok.engine.kind, "vocab_size": len(tok), "fingerprint": fingerprint},
            "id_type": place.id_type,
            "boundary": {"role": boundary, "id": boundary_id},
            "allow_special": list(allowed),
            "validation": validation,
            "chats": _chat_settings(tok, chats, old),
            "reading": asdict(reading),
            "shard_bytes": size,
            "inputs": list(map(identity, inputs)),
        }
        if old:
            manifest = resumed(out, old, described, lambda: plan(inputs, reading, size, joins_small=False))
        else:
            manifest = Manifest(described, plan(inputs, reading, size))
        shared = Shared(tok, described["chats"]["mode"], described["chats"].get("date"))
        job = Job(shared, allowed, boundary_id, boundary == "bos", reading, place, validation, skip_bad)
        parts = parts_of(manifest.plan, inputs, reading)
        tasks = [Task(number, each, manifest.outcomes.get(number)) for number, each in enumerate(parts)]
        _run(job, tasks, manifest, workers, ray, progress)
        if described["inputs"] != list(map(identity, inputs)):
            raise ValueError("An input changed while it was being read. Run the same command again.")
        write_skipped(job, tasks, manifest)
        manifest.validation = write_validation(job, manifest)
        if not manifest.shards and not manifest.validation:
            raise ValueError("The inputs hold no documents." + f" See {out / SKIPPED}." * bool(manifest.skipped))
        manifest.complete = True
        manifest.write(out)
    return manifest


def _chat_settings(tok: Tokenizer, mode: str | None, old: Manifest | None) -> Json:
    if mode == "joined" or not tok.settings.chat_template:
        return {"mode": "joined"}
    templates = json.dumps([tok.settings.chat_template, tok.settings.roles])
    settings = {"mode": mode or "masked", "template_sha256": hashlib.sha256(templates.encode()).hexdigest()}
    if "strftime_now" in templates:
        settings["date"] = (old and old.job["chats"].get("date")) or date.today().isoformat()
    return settings


def _run(job: Job, tasks: list[Task], manifest: Manifest, workers: int | None, ray: str | None, progress: bool) -> None:
    out, tokens, started = job.place.folder, 0, time.monotonic()

    def report(size: int, count: int) -> None:
        nonlocal tokens
        tokens += count
        bar.set_postfix_str(f"{tokens / max(time.monotonic() - started, 1e-3) / 1e6:.1f}M tokens/s", refresh=False)
        bar.update(size)

    def record() -> float:
        """Returns when it is next due, so that writing a large manifest takes a small share of the time."""
        before = time.monotonic()
        manifest.write(out)
        return time.monotonic() + 20 * (time.monotonic() - before)

    due = record()
    remove_unrecorded(out, manifest)
    if job.validation or job.skips_bad:
        job.by_task.folder.mkdir(exist_ok=True)
    results = (
        run_on_ray(ray, job, tasks, workers, report)
        if ray
        else run_locally(job, tasks, workers or core_count(), report, _opens_with_chats(job, tasks[0]))
    )
    with progress_bar("Tokenizing", sum(task.size for task in tasks), progress) as bar, closing(results):
        try:
            for task, outcome in results:
                manifest.outcomes[task.number] = outcome
                due = record() if time.monotonic() >= due else due
        finally:
            with suppress(OSError):  # The disk may be full, and that is the error to report.
                record()


def _opens_with_chats(job: Job, task: Task) -> bool:
    """It decides only how the work is spread."""
    seen: list[bool] = []
    if job.shared.chats:
        records = Records(job.reading.field, lambda error: None, lambda turns, _: seen.append(is_chat(turns)))
        with closing(read_part(task.parts[0], job.reading, records)) as batches:
            next(batches)
    return any(seen)


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """One run at a time writes to a folder, and removes the partial files of any before it."""

    def tidy() -> None:
        for path in (*out.glob(f".*{PARTIAL}"), *out.glob(f"{BY_TASK}/.*{PARTIAL}")):
            path.unlink(missing_ok=True)

    if not (out / MANIFEST).exists() and any((*out.glob("shard-*"), *out.glob("validation-[0-9]*"))):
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
                if not any(out.glob("shard-*")) and _records_nothing(out):
                    (out / MANIFEST).unlink()
                with suppress(OSError):  # Windows removes it on release, and not before.
                    (out / LOCK).unlink()
    except Timeout:
        raise OSError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None


def _records_nothing(out: Path) -> bool:
    try:
        return not any(outcome.shards or outcome.held for outcome in Manifest.read(out).outcomes.values())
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
