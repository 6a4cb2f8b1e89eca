"""How one process fares: python -m benchmarks.process MEASURE FOLDER CORPUS"""

import json
import sys
import time
from itertools import cycle

import pragya_tok
from benchmarks.calls import LARGE, LONG_PROMPT, batches, cut
from benchmarks.jobs import documents
from pragya_tok.kernel.switch import WORTH_STARTING


def fresh(folder, corpus):
    """Prompts one after another, with no `warm_up()`: the longest call, and how long the kernel takes to come."""
    prompts, tok = cut(list(documents(corpus)), LONG_PROMPT, 4000), pragya_tok.load(folder)
    switch, worst, wanted, ended = tok.engine.switch, 0, None, None
    tok.encode("The library's own first call is not the kernel's doing.")
    for prompt in cycle(prompts):
        started = time.perf_counter()
        tok.encode(prompt)
        now = time.perf_counter()
        worst = max(worst, now - started)
        wanted = wanted or (started if switch._work >= WORTH_STARTING else None)
        ended = ended or (now if switch.encoder or switch.reason else None)
        if ended and now > ended + 0.1:
            return {"worst call": worst, "until the kernel runs": ended - wanted}


def under_gil(folder, corpus):
    """The share of `encode_ragged`'s time that is spent outside the entry that releases the GIL."""
    tok, released = pragya_tok.load(folder), []
    tok.warm_up()

    def timed(entry):
        def call(*arguments):
            started = time.perf_counter()
            result = entry(*arguments)
            released.append(time.perf_counter() - started)
            return result

        return call

    machine = tok.engine.switch.encoder._machine
    machine.run_job = timed(machine.run_job)
    first, *inputs = batches(list(documents(corpus)), LARGE)
    tok.encode_ragged(first)  # It sets up the caller's workspace.
    released.clear()
    started = time.perf_counter()
    for batch in inputs:
        tok.encode_ragged(batch)
    return 1 - sum(released) / (time.perf_counter() - started)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
