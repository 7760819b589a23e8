"""Loads clips with style and content labels, which come from the data sets' file names and descriptions."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.formats.registry import read_clips
from motion_judge.motion.resampling import trim_clip
from motion_judge.style.decomposition import validate_style_clip

MAX_DURATION_S = 14.0  # of a CMU take
# By CMU subject excluded from training: a pattern for the style in a take's description. The remainder is the content.
_STYLE_PATTERNS = {
    "104": r"^(Regular|Stern|Slow|Zombie|Attitude)(?=Walk)",
    "136": r"(on Toes Bent Forward|on Toes Crouched|Bent Forward|Crouched|on Toes|Normal(?= Walk))",
    "137": r"^(Cat|Chicken|Dinosaur|Drunk|Gangly Teen|Graceful Lady|Normal|Old Man|Sexy Lady|Strong Man)",
}


@dataclass(frozen=True, eq=False)
class LabelledClip:
    analysis: ClipAnalysis
    style: str
    content: str  # 'walk' means a plain forward walk


def load_bandai_clips(data_directory: Path) -> list[LabelledClip]:
    files = sorted((data_directory / "test" / "bandai").glob("*.bvh"))
    return [
        LabelledClip(validate_style_clip(read_clips(path)[0], None), *path.stem.split("_")[2:0:-1]) for path in files
    ]


def load_development_clips(data_directory: Path) -> list[LabelledClip]:
    clips = []
    with (data_directory / "train" / "cmu-takes.csv").open(encoding="utf-8") as file:
        for take, description in csv.reader(file):
            subject, path = take.split("_")[0], data_directory / "train" / "cmu-daz" / f"{take}.bvh"
            if (
                subject in _STYLE_PATTERNS
                and path.exists()
                and (style := re.search(_STYLE_PATTERNS[subject], description))
            ):
                content = description.replace(style[0], "").lower().replace(" ", "").removesuffix("s")
                clip = read_clips(path)[0]
                analysis = validate_style_clip(trim_clip(clip, 0, MAX_DURATION_S * clip.fps), None)
                clips.append(LabelledClip(analysis, f"{subject} {style[0]}", content))
    return clips
