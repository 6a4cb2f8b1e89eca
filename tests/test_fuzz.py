import json

import pytest

from tests.conftest import run_python
from tests.material import ROOT


@pytest.mark.once
def test_a_short_seeded_run_with_bounds_checks_on(tmp_path):
    env = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    counts = json.loads(run_python("-m", "tests.fuzzing", 150, env=env, cwd=ROOT).stdout.splitlines()[-1])
    assert counts["fuzz_pattern"] > 20
    assert counts["fuzz_files"] > 50
