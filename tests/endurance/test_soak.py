"""A small, seeded run of each part of the soak, against a real `pointsman serve`."""

import sys

import pytest

if sys.platform == "win32":
    pytest.skip("needs POSIX signals", allow_module_level=True)

from benchmarks.soak import trials
from benchmarks.soak.rig import rigged
from benchmarks.soak.scenario import FAULTS


async def test_no_request_is_lost_under_load_faults_and_sigterm(tmp_path):
    async with rigged(tmp_path, seed=1, files=128, client_timeout=60) as rig:
        await trials.crowd(rig, 100)
        await trials.storm(rig, 600, callers=40, rounds=1, silence=4)
        await trials.drain(rig, 20)
        assert "over 16 dialect pairs" in trials.audit(rig)
    assert {scenario.fault for scenario in rig.scenarios.values()} >= set(FAULTS)
    assert "last good configuration" in rig.log.read_text()


async def test_callers_that_stall_are_dropped(tmp_path):
    async with rigged(tmp_path, seed=1, files=1024, client_timeout=0.5) as rig:
        await trials.stalls(rig)
        rig.process.terminate()
        await rig.process.wait()
        assert "{'cancelled': 1}" in trials.audit(rig)


async def test_a_kill_during_saves_leaves_the_files_readable(tmp_path):
    async with rigged(tmp_path, seed=1, files=1024, client_timeout=60) as rig:
        await trials.kills(rig, 1)
