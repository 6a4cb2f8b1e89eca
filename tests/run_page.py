"""Run a page's `python` and `bash` blocks in order: python run_page.py PAGE. A comment after `print` is its output."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

namespace = {}
blocks = re.findall(r"^```(python|bash)\n(.*?)^```", Path(sys.argv[1]).read_text("utf-8"), re.MULTILINE | re.DOTALL)
for language, code in blocks:
    if language == "bash":
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
        continue
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    for expected in re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE):
        assert expected in printed.getvalue().splitlines(), f"{expected!r} is not in {printed.getvalue()!r}"
print(f"\n{len(blocks)} blocks ran")
