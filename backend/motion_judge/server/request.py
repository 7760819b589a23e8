"""The context that a request handler receives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config

Reply = dict[str, Any]


@dataclass(frozen=True)
class TaskContext:
    directory: Path
    clips: list[Clip]
    config: Config
    device: str
    profile: str
    progress: ProgressCallback

    @property
    def common_options(self) -> dict[str, Any]:
        """The keyword arguments that scoring, comparison, fixing and FMD all accept."""
        return {"config": self.config, "device": self.device, "profile": self.profile, "progress": self.progress}

    def analyze_clips(self, clips: list[Clip]) -> list[ClipAnalysis | JudgeError]:
        return analyze_clips(clips, self.config, load_profile(self.profile)[1].creature)

    def save_heat(self, index: int, heat_by_lane: dict[str, list[float]]) -> None:
        """Write heat-INDEX.npz, with one uint8 array per lane in which 0 to 255 stands for a heat of 0 to 1."""
        arrays: dict[str, Any] = {
            name: np.rint(np.multiply(heat, 255)).astype(np.uint8) for name, heat in heat_by_lane.items()
        }
        self.save_arrays(f"heat-{index}", arrays)

    def save_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        np.savez(self.directory / f"{name}.npz", **arrays)
