"""Checks the installation by exercising each component.

Each check imports its own dependencies, so that an import failure is reported for that component.
"""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata, util
from typing import Literal

from motion_judge.common.errors import JudgeError


@dataclass(frozen=True)
class DiagnosticResult:
    component: str
    state: Literal["ok", "absent", "broken"]  # only an optional component can be absent
    detail: str


def run_diagnostics() -> Iterator[DiagnosticResult]:
    """Yield the result for each component as soon as its check finishes."""
    checks: tuple[tuple[str, Callable[[], tuple[bool, str]]], ...] = (
        ("versions", _check_versions),
        ("scoring", _check_scoring),
        ("config", _check_config),
        ("GPU", _check_gpu),
        ("Blender", _check_blender),
    )
    for component, check in checks:
        try:
            is_present, detail = check()
        except Exception as error:
            cause = str(error) if isinstance(error, JudgeError) else f"{type(error).__name__}: {error}"
            yield DiagnosticResult(component, "broken", cause)
        else:
            yield DiagnosticResult(component, "ok" if is_present else "absent", detail)


def _check_versions() -> tuple[bool, str]:
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("motion-judge", "numpy", "onnxruntime"))
    return True, f"{packages}, Python {platform.python_version()} on {platform.system()} {platform.machine()}"


def _check_scoring() -> tuple[bool, str]:
    from motion_judge.motion.procedural_walk import SLIDE_BONE, create_demo_clip
    from motion_judge.schema.config import Config
    from motion_judge.scoring.scorer import score_clips

    [result] = score_clips([create_demo_clip()], Config())
    if not any(finding.check == "foot_skate" and SLIDE_BONE in finding.bones for finding in result.findings):
        raise JudgeError(result.error or "the demo clip's sliding foot was not found. Install Motion Judge again.")
    return True, f"found the demo clip's sliding foot, on {result.device}"


def _check_config() -> tuple[bool, str]:
    from motion_judge.schema.config import CONFIG_NAME, load_config

    if load_config().model_fields_set:
        return True, f"the {CONFIG_NAME} in or above this directory is valid"
    return False, f"no {CONFIG_NAME} in or above this directory sets anything, so the defaults apply"


def _check_gpu() -> tuple[bool, str]:
    if not util.find_spec("torch"):
        return False, "not required for scoring. For a GPU or for training, install the 'torch' extra."
    from motion_judge.scoring.scorer import preload_networks

    causes = []
    for device in ("cuda", "mps"):
        try:
            return True, preload_networks(device)
        except JudgeError as error:
            causes.append(str(error))
    return False, f"not required for scoring. {causes[0]}"


def _check_blender() -> tuple[bool, str]:
    from motion_judge.formats.blender.process import INSTALL_HINT, find_blender

    blender = find_blender()
    return (True, str(blender)) if blender else (False, f"only .blend, USD and FBX 6 files need it. {INSTALL_HINT}")
