import os
import subprocess
import tempfile
from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def data():
    """Return the directory with the external train/, test/ and zoo/ motion data, or skip the test if it is missing."""
    directory = Path(os.environ.get("MOTION_JUDGE_DATA", Path(tempfile.gettempdir()) / "motion-judge-data"))
    unpack_script = SHARED_DIRECTORY / "data" / "unpack"
    if unpack_script.exists():
        subprocess.run([unpack_script, directory], check=True)
    if not (directory / "zoo").is_dir():
        pytest.skip("needs the motion data: put it in ../shared/data, or set MOTION_JUDGE_DATA")
    return directory


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(params=["torch-cpu", "cuda", "mps"])
def device(request):
    """Parametrise the test over torch devices, and skip those that are unavailable."""
    from motion_judge.inference.torch_engine import list_gpu_devices

    if request.param not in ("torch-cpu", *list_gpu_devices()):
        pytest.skip(f"needs a {request.param} device")
    return request.param
