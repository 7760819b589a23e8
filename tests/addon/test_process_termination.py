"""Blenders and backends that are killed at random moments, two at a time in one profile."""

import random
import subprocess
import time
import zipfile
from contextlib import ExitStack

import psutil

from testkit.blender_runtimes import BPY_MODULES, REPOSITORY_ROOT, make_environment, needs_bpy
from tests.support.processes import has_exited, wait_until

pytestmark = needs_bpy


def read_replies(blender):
    return (line.removeprefix("request: ").strip() for line in blender.stdout if line.startswith("request:"))


def test_two_blenders_survive_killed_backends_and_leave_no_temporary_files(extension, walk, tmp_path):
    profile, temporary_directory, rng = tmp_path / "профиль 2", tmp_path / "一時 files", random.Random(0)
    temporary_directory.mkdir()
    with zipfile.ZipFile(extension) as archive:  # installed, but with the backend still to be unpacked by both at once
        archive.extractall(profile / "extensions" / "user_default" / "motion_judge")
    code = f"import sys; sys.path.append({str(REPOSITORY_ROOT)!r}); "
    code += "import tests.addon.inside.scoring_loop as loop; loop.score_until_killed()"
    variables = make_environment(BLENDER_USER_RESOURCES=profile, WALK=walk, TMPDIR=temporary_directory)
    with ExitStack() as stack:
        blenders = []
        for _ in range(2):
            blender = subprocess.Popen(
                BPY_MODULES[0].build_command(code), env=variables, stdout=subprocess.PIPE, text=True
            )
            blenders.append(stack.enter_context(blender))
            stack.callback(blender.kill)
        (score,) = {next(read_replies(blender)) for blender in blenders}
        assert 0 < float(score) < 100
        for blender in blenders:
            for _ in range(3):
                time.sleep(rng.uniform(0, 0.2))
                for backend in psutil.Process(blender.pid).children():
                    backend.kill()
                    wait_until(lambda backend=backend: has_exited(backend))
                wait_until(psutil.Process(blender.pid).children)
            time.sleep(rng.uniform(2, 2.5))
            backends = psutil.Process(blender.pid).children()
            blender.kill()
            wait_until(lambda backends=backends: all(map(has_exited, backends)))
            assert all(reply == score or reply.startswith("The backend stopped") for reply in read_replies(blender))
    assert not list(temporary_directory.glob("motion-judge-*"))
