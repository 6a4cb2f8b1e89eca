"""Kill a job with SIGKILL before each of its steps in a folder: python -m tests.killing START WORK ARGUMENT...

The job is `pragya-tok ARGUMENT...`. Each run starts from a copy of START at WORK/live; what a killed run leaves is kept
as WORK/0, WORK/1 and so on, and what the first run to finish leaves stays in WORK/live.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from pragya_tok.cli.main import main

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.truncate", "shutil.copyfile"}


def die_at(step, folder):
    steps = count()

    def hook(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_write or event in CHANGES) and str(folder) in str(arguments[:2]) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def reset(start, live):
    shutil.rmtree(live, ignore_errors=True)
    shutil.copytree(start, live)


def run(start, work, arguments):
    live = work / "live"
    reset(start, live)
    try:  # One whole run first, so that the forks have nothing left to import or to work out.
        main(arguments)
    except SystemExit as ended:
        assert not ended.code
    for step in count():
        reset(start, live)
        if not (child := os.fork()):
            die_at(step, live)
            try:
                main(arguments)
            except SystemExit as ended:
                os._exit(ended.code or 0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            return status
        live.rename(work / str(step))


if __name__ == "__main__":
    sys.exit(run(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
