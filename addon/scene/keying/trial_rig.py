"""A proxy armature with a copy of the action, on which a correction is tested before the user's data changes."""

from collections.abc import Generator, Iterable

import numpy as np
from bpy.types import Action, Object, Scene

from .. import dependencies, temporary_data
from ..sampling import proxy_armature
from ..sampling.pose_evaluator import PoseEvaluator
from ..sampling.takes import Take
from .control_solver import Poses
from .working_copy import find_matching_slot, replace_active_action


class TrialRig:
    def __init__(self, scene: Scene, take: Take, action: Action) -> None:
        inputs = dependencies.build_graph(take.armature)
        self._times, self._evaluator = take.times, PoseEvaluator(scene, dependencies.requires_user_scene(inputs))
        proxy = proxy_armature.ProxyArmature(take.armature, inputs, take.isolation, self._evaluator.lazy_scene)
        proxy.play_companions(take.isolation)
        if take.is_solo:
            proxy.play_solo(action)
        self.armature, self.action = proxy.armature, temporary_data.copy_data_block(action)
        self.slot = find_matching_slot(self.armature, action, self.action)
        replace_active_action(self.armature, self.action)

    def evaluate_poses(
        self,
        sample_indices: list[int],
        bones: Iterable[str],
        switches: Iterable[tuple[str, str]],
        time_slice_seconds: float,
    ) -> Generator[None, None, Poses]:
        """Return the poses of `bones` and the `switches` values at `sample_indices`. Yields after each time slice."""
        bones, values = list(bones), {switch: list[float]() for switch in switches}
        chunks = []

        def read_switches(evaluated: Object) -> None:
            for (bone, name), switch_values in values.items():
                switch_values.append(evaluated.pose.bones[bone].get(name, 0))

        self.action.update_tag()
        on_frame = read_switches if values else None
        for world in self._evaluator.evaluate_chunks(
            self.armature, self._times.get_frames(sample_indices), time_slice_seconds, on_frame, bones
        ):
            chunks.append(world.swapaxes(0, 1))
            yield
        matrices = dict(zip(["", *bones], np.concatenate(chunks, axis=1, dtype=float), strict=True))
        return Poses(matrices, {switch: np.array(switch_values, float) for switch, switch_values in values.items()})
