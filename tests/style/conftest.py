import numpy as np
import pytest

from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip
from tests.support.styles import STYLE_TRANSFORMS


@pytest.fixture
def clip_directory(tmp_path, monkeypatch):
    """Write three walks per style to a temporary directory, and make it the working directory."""
    monkeypatch.chdir(tmp_path)
    for seed, (style_index, take_index) in enumerate(np.ndindex(len(STYLE_TRANSFORMS), 3)):
        style = list(STYLE_TRANSFORMS)[style_index]
        write_bvh(
            STYLE_TRANSFORMS[style](create_demo_clip(4, slide=False, seed=seed)), tmp_path / f"{style}_{take_index}.bvh"
        )
    return tmp_path
