"""Builds the extension zip: the add-on, with the backend's wheels for Blender's Pythons."""

import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
PYTHON_VERSIONS = ("3.11", "3.13")  # of Blender 4.2 to 5.0, and of 5.1 on
# Blender's name for each platform, and the wheel tags that its zip accepts.
PLATFORMS = {
    "linux-x64": [f"manylinux_2_{minor}_x86_64" for minor in range(28, 16, -1)] + ["manylinux2014_x86_64"],
    "linux-arm64": [f"manylinux_2_{minor}_aarch64" for minor in range(28, 16, -1)] + ["manylinux2014_aarch64"],
    "windows-x64": ["win_amd64"],
    "windows-arm64": ["win_arm64"],
    # These tags select the onnxruntime that determines MIN_MACOS_VERSION in addon/launch.py.
    "macos-arm64": ["macosx_13_0_arm64"],
    "macos-x64": ["macosx_13_0_x86_64"],
}
# pip reads environment markers from the Python that runs it, not from the one it downloads for.
# msvc-runtime holds the Visual C++ runtime DLLs. Those in Blender 4's blender.crt are too old for onnxruntime.
EXTRA_REQUIREMENTS = {target: ["colorama", "msvc-runtime"] for target in ("windows-x64", "windows-arm64")}
UNAVAILABLE_REQUIREMENTS = {"windows-arm64": ("meshopt",)}  # the markers in pyproject.toml, for the same reason
TORCH_REQUIREMENTS = ["pip", "safetensors"]  # to fetch torch, and to run the torch engine with nothing else


def get_host_platform() -> str:
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    return f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"


def build_zip(target: str, output_directory: Path) -> Path:
    manifest = (REPOSITORY_ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"motion_judge-{tomllib.loads(manifest)['version']}-{target}.zip"
    with tempfile.TemporaryDirectory() as temporary_directory:
        wheels = _download_wheels(target, Path(temporary_directory))
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr("blender_manifest.toml", f'platforms = ["{target}"]\n{manifest}')
            archive.write(REPOSITORY_ROOT / "LICENSE", "LICENSE")
            for source in sorted((REPOSITORY_ROOT / "addon").rglob("*.py")):
                archive.write(source, source.relative_to(REPOSITORY_ROOT / "addon"))
            for name, wheel in wheels.items():
                archive.write(wheel, name, zipfile.ZIP_STORED)
    return path


def _download_wheels(target: str, temporary_directory: Path) -> dict[str, Path]:
    """Return the wheels by their path in the zip: under wheels/cp311, wheels/cp313, or wheels/any if shared."""
    _run_pip("wheel", "--no-deps", "--wheel-dir", temporary_directory, REPOSITORY_ROOT)
    (backend_wheel,) = temporary_directory.glob("*.whl")
    dependencies = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    unavailable_names = UNAVAILABLE_REQUIREMENTS.get(target, ())
    requirements = [
        *(item.partition(";")[0] for item in dependencies if not item.startswith(unavailable_names)),
        *TORCH_REQUIREMENTS,
        *EXTRA_REQUIREMENTS.get(target, []),
    ]
    tags = [f"--platform={tag}" for tag in PLATFORMS[target]]
    for python in PYTHON_VERSIONS:
        directory = temporary_directory / f"cp{python.replace('.', '')}"
        _run_pip(
            "download", "--only-binary=:all:", f"--python-version={python}", *tags, "--dest", directory, *requirements
        )
        shutil.copy(backend_wheel, directory)
    wheels = sorted(temporary_directory.glob("*/*.whl"))
    names = [wheel.name for wheel in wheels]
    shared_names = {name for name in names if names.count(name) == len(PYTHON_VERSIONS)}
    return {
        f"wheels/{'any' if wheel.name in shared_names else wheel.parent.name}/{wheel.name}": wheel for wheel in wheels
    }


def make_repository(blender: str, directory: Path) -> Path:
    """Validate the zips in `directory`, and return the index.json for Get Extensions > Repositories."""
    directory, extension = directory.resolve(), (blender, "--factory-startup", "-c", "extension")
    for path in sorted(directory.glob("*.zip")):
        _run_command(*extension, "validate", path, cwd=directory)
    _run_command(*extension, "server-generate", f"--repo-dir={directory}", "--html", cwd=directory)
    return directory / "index.json"


def _run_pip(*arguments: str | Path) -> None:
    _run_command(sys.executable, "-m", "pip", *arguments)


def _run_command(*command: str | Path, cwd: Path | None = None) -> None:
    process = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{process.stdout}{process.stderr}")
