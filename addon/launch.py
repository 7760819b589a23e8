"""Starts the backend process. Blender imports only `remove_directory` and the TORCH_ constants.

launch.py BACKEND_DIRECTORY serve WORKING_DIRECTORY DEVICE
launch.py BACKEND_DIRECTORY cli ARGUMENT...
launch.py BACKEND_DIRECTORY fetch-torch
launch.py BACKEND_DIRECTORY prove-torch DEVICE
"""

import _thread
import hashlib
import os
import platform
import runpy
import shutil
import sys
import threading
import time
import uuid
import zipfile
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

WHEEL_DIRECTORY = Path(__file__).with_name("wheels")  # absent in a checkout, where the backend is installed instead
PYTHON_TAG = f"cp{sys.version_info.major}{sys.version_info.minor}"
REQUIRED_LIBRARIES = ("jinja2", "onnxruntime", "platformdirs", "pydantic", "scipy", "typer")
# PyPI's torch has CUDA on Linux and Metal on macOS, but no GPU on Windows.
WINDOWS_TORCH_INDEX = "https://download.pytorch.org/whl/cu132"
MIN_MACOS_VERSION = "13.4"  # the deployment target of the bundled onnxruntime; its wheel tag says 13.0
MIN_DARWIN_VERSION = (22, 5)  # the kernel of MIN_MACOS_VERSION
TORCH_DIRECTORY_NAME = f"torch-{PYTHON_TAG}"
TORCH_VERIFIED_FILE_NAME = "proven"
STAGING_MAX_AGE_S = 3600  # an older staging directory belongs to a process that was killed
PARENT_POLL_INTERVAL_S = 0.25
RENAME_TIMEOUT_S = 30.0
RENAME_RETRY_INTERVAL_S = 0.25


def _list_wheels() -> list[Path]:
    """Return the bundled wheels for this Python, or only the backend's wheel if none are bundled for its version."""
    if (WHEEL_DIRECTORY / PYTHON_TAG).is_dir():
        _check_macos_version()
        return [*WHEEL_DIRECTORY.glob("any/*.whl"), *WHEEL_DIRECTORY.glob(f"{PYTHON_TAG}/*.whl")]
    (backend_wheel,) = WHEEL_DIRECTORY.glob("any/motion_judge-*.whl")
    if missing := [name for name in REQUIRED_LIBRARIES if not find_spec(name)]:
        command = f'pip install "{backend_wheel}[torch]"'
        _exit_with_error(f"{sys.executable} lacks {', '.join(missing)}. Install them in that Python with: {command}")
    return [backend_wheel]


def _check_macos_version() -> None:
    # Not platform.mac_ver, which returns 10.16 in a Python that was built with an old SDK.
    if platform.system() == "Darwin" and tuple(map(int, platform.release().split(".")[:2])) < MIN_DARWIN_VERSION:
        _exit_with_error(f"Motion Judge requires macOS {MIN_MACOS_VERSION} or later.")


def _exit_with_error(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def unpack_wheels(backend_directory: Path) -> Path:
    """Return the directory of this Python's extracted wheels. It is created atomically, also under concurrent calls."""
    wheels, target = _list_wheels(), backend_directory / f"{PYTHON_TAG}-{_compute_wheel_digest()}"
    if target.is_dir():
        return target
    abandoned = (
        path for path in backend_directory.glob("unpacking-*") if time.time() - path.stat().st_mtime > STAGING_MAX_AGE_S
    )
    for outdated in {*backend_directory.glob(f"{PYTHON_TAG}-*"), *abandoned} - {target}:
        remove_directory(outdated)
    # Not tempfile.mkdtemp: on Windows it sets an owner-only ACL, which the files would keep after the rename.
    staging_directory = backend_directory / f"unpacking-{uuid.uuid4().hex}"
    try:
        _extract_wheels(wheels, staging_directory)
        _rename_directory(staging_directory, target)
    except OSError as error:
        _exit_with_error(f"The backend's libraries cannot be unpacked to '{target}': {error.strerror or error}.")
    finally:
        remove_directory(staging_directory)
    return target


def _rename_directory(source: Path, target: Path) -> None:
    """Rename `source` to `target`, unless another process creates `target` first.

    Retries for RENAME_TIMEOUT_S, because Windows denies the rename while a virus scanner has a file in `source` open.
    """
    deadline = time.monotonic() + RENAME_TIMEOUT_S
    while not target.is_dir():
        try:
            source.rename(target)
        except OSError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(RENAME_RETRY_INTERVAL_S)


def _extract_wheels(wheels: Iterable[Path], directory: Path) -> None:
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(_to_extended_path(directory))


def remove_directory(directory: Path) -> None:
    """Delete `directory` recursively, including paths longer than MAX_PATH. Errors are ignored."""
    shutil.rmtree(_to_extended_path(directory), ignore_errors=True)


def _to_extended_path(path: Path) -> str:
    """Return `path` in the form that Windows exempts from MAX_PATH (260 characters). Other systems need none."""
    absolute_path = os.path.abspath(path)  # noqa: PTH100 (the extended form does not allow "..")
    if sys.platform != "win32" or absolute_path.startswith("\\\\?\\"):
        return absolute_path
    return rf"\\?\UNC\{absolute_path[2:]}" if absolute_path.startswith("\\\\") else rf"\\?\{absolute_path}"


def _add_msvc_runtime() -> None:
    """Add the bundled Visual C++ runtime, which onnxruntime and torch link to, to the DLL search path.

    It takes precedence over the copy in System32, which may be missing or too old for onnxruntime.
    """
    if sys.platform == "win32":
        for entry in sys.path:
            for directory in Path(entry).glob("msvc_runtime-*.data/data/Scripts"):
                os.add_dll_directory(str(directory.absolute()))


def _compute_wheel_digest() -> str:
    """Hash the names of all wheels and the content of the backend's wheel, which can change under the same name."""
    digest = hashlib.sha256()
    for wheel in sorted(WHEEL_DIRECTORY.glob("*/*.whl")):
        digest.update(wheel.name.encode())
        if wheel.name.startswith("motion_judge-"):
            with zipfile.ZipFile(wheel) as archive:
                digest.update(repr([member.CRC for member in archive.infolist()]).encode())
    return digest.hexdigest()[:12]


def _download_torch(directory: Path) -> None:
    """Download and extract torch. `pip install --target` would rename its files out of an owner-only directory."""
    remove_directory(directory)
    download_directory = directory / "wheels"
    options = ["--only-binary=:all:", "--no-cache-dir", "--no-input", "--disable-pip-version-check"]
    if sys.platform == "win32":
        options.append(f"--index-url={WINDOWS_TORCH_INDEX}")
    sys.argv = ["pip", "download", *options, f"--dest={download_directory}", "torch>=2.9"]
    try:
        runpy.run_module("pip", run_name="__main__")
    except SystemExit as pip_exit:
        if pip_exit.code:
            raise
    _extract_wheels(list(download_directory.glob("*.whl")), directory)
    remove_directory(download_directory)


def _verify_torch(directory: Path, device: str) -> int:
    """Score the demo clip with torch on `device`. On success, create the file that enables this installation."""
    from motion_judge.inference.torch_engine import list_gpu_devices
    from motion_judge.motion.procedural_walk import create_demo_clip
    from motion_judge.scoring.scorer import score_clips

    selected_device = next(iter(list_gpu_devices()), None) if device in ("auto", "cpu") else device
    if selected_device is None:
        sys.exit("PyTorch finds no GPU that it can use.")
    score_clips([create_demo_clip()], device=selected_device)
    (directory / TORCH_VERIFIED_FILE_NAME).touch()
    return 0


def _interrupt_when_orphaned(parent_pid: int) -> None:
    """Interrupt the main thread when the parent exits, as a busy server does not read stdin. Inactive on Windows."""
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_INTERVAL_S)
    _thread.interrupt_main()


def main(backend_directory: str, mode: str, *arguments: str) -> int:
    threading.Thread(target=_interrupt_when_orphaned, args=(os.getppid(),), daemon=True).start()
    if WHEEL_DIRECTORY.is_dir():
        sys.path.insert(0, str(unpack_wheels(Path(backend_directory))))
        _add_msvc_runtime()
    torch_directory = Path(backend_directory, TORCH_DIRECTORY_NAME)
    if mode == "prove-torch" or (torch_directory / TORCH_VERIFIED_FILE_NAME).exists():
        sys.path.insert(1, str(torch_directory))
    if mode == "cli":
        from motion_judge.cli import main as cli

        return cli(list(arguments))
    if mode == "prove-torch":
        return _verify_torch(torch_directory, *arguments)
    if mode == "fetch-torch":
        _download_torch(torch_directory)
    else:
        from motion_judge.server.main import serve_requests

        serve_requests(Path(arguments[0]), arguments[1])
    return 0


if __name__ == "__mp_main__":  # a multiprocessing worker inherits sys.path, but not the DLL search path
    _add_msvc_runtime()

if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        if sys.argv[2] == "serve":  # Blender exited during the server's startup or cleanup
            shutil.rmtree(sys.argv[3], ignore_errors=True)
        raise
