"""Lists the takes of an FBX file: each AnimationStack on each armature that it animates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from motion_judge.formats.fbx.armatures import ModelTree, find_armatures
from motion_judge.formats.fbx.curves import Curve
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import FbxError, check_limit
from motion_judge.formats.fbx.layers import Layer, LayeredAnimation, read_layers
from motion_judge.formats.fbx.rig import FbxRig
from motion_judge.formats.fbx.skins import Skins
from motion_judge.formats.fbx.timing import SampleGrid, SceneClock, choose_grid
from motion_judge.formats.names import deduplicate_names
from motion_judge.formats.validation import MAX_CLIPS

_SPAN_TOLERANCE_FRAMES = 0.9


@dataclass(frozen=True)
class FbxTake:
    """One take of one armature. No keys are decoded until `key_range` or `grid` is used."""

    name: str
    document: FbxDocument
    stack: int
    rig: FbxRig
    layers: list[Layer]
    curves: list[Curve]  # of the armature itself, which determine the range and the rate

    @cached_property
    def animation(self) -> LayeredAnimation:
        return LayeredAnimation(self.layers, self.rig.hierarchy, self.rig.node_by_model)

    @cached_property
    def key_range(self) -> tuple[float, float]:
        """The first and the last key time in seconds."""
        return (
            min(curve.key_times.first for curve in self.curves),
            max(curve.key_times.last for curve in self.curves),
        )

    @cached_property
    def grid(self) -> SampleGrid:
        """The samples over the keys within the take's time span, or over all keys if the span contains no interval."""
        properties = self.document.read_properties(self.stack)
        span = [properties.get_number(name) / self.document.ticks_per_second for name in (b"LocalStart", b"LocalStop")]
        (first_key, last_key), scene_fps = self.key_range, SceneClock.from_document(self.document).fps
        # Exporters round the span, so it only excludes keys that lie further outside it.
        start = span[0] if (span[0] - first_key) * scene_fps > _SPAN_TOLERANCE_FRAMES else first_key
        end = span[1] if (last_key - span[1]) * scene_fps > _SPAN_TOLERANCE_FRAMES else last_key
        start, end = (start, end) if span[1] > span[0] and end > start else self.key_range
        return choose_grid(self.curves, start, end, scene_fps)

    def count_keys(self) -> int:
        """Return the declared number of keys on all curves that sampling decodes."""
        weight_curves = [layer.weight_curve for layer in self.layers if layer.weight_curve]
        return sum(curve.key_count for curve in _list_curves(self.layers, self.rig.models) + weight_curves)


def find_takes(document: FbxDocument) -> list[FbxTake]:
    """Return the takes by armature and name. Raise FbxError if there are none."""
    tree = ModelTree(document)
    skins = Skins(document, tree)
    armatures, stacks = find_armatures(document, tree, skins.weighted_models), document.find_objects(b"AnimationStack")
    if not armatures:
        raise FbxError("it contains no skeleton, so there is no motion to score. Export it with its joints.")
    check_limit(len(armatures) * len(stacks), MAX_CLIPS, "clips (armatures times takes)")
    layers_by_stack = {stack: read_layers(document, stack) for stack in stacks}
    takes = []
    for armature in armatures:
        rig = FbxRig(document, tree, skins, armature)
        takes += _deduplicate_takes(
            [take for item in layers_by_stack.items() if (take := _create_take(document, rig, *item))]
        )
    if not takes:
        raise FbxError(
            f"'{armatures[0].name}' has no animation curves. Export it with its animation, "
            "and bake control rigs and constraints onto the joints."
        )
    return takes


def _create_take(document: FbxDocument, rig: FbxRig, stack: int, layers: list[Layer]) -> FbxTake | None:
    armature = rig.armature
    for models in ([*armature.bones, *([] if armature.group is None else [armature.group])], rig.models):
        if keyed_layer := next((layer for layer in layers if _list_curves([layer], models)), None):
            name = document.get_name(stack)
            if document.header.is_binary:
                name = "|".join([armature.name, *dict.fromkeys([name, keyed_layer.name])])
            elif len(document.list_sources(stack, b"AnimationLayer")) > 1:
                name = "|".join(dict.fromkeys([name, keyed_layer.name]))
            return FbxTake(name, document, stack, rig, layers, _list_curves(layers, models))
    return None


def _list_curves(layers: Iterable[Layer], models: Iterable[int]) -> list[Curve]:
    included = set(models)
    return [
        curve
        for layer in layers
        for (model, _), channel in layer.channels.items()
        if model in included
        for curve in channel.curves.values()
    ]


def _deduplicate_takes(takes: list[FbxTake]) -> list[FbxTake]:
    """Return `takes` with unique names, in alphabetical order."""
    names = deduplicate_names([take.name for take in takes])
    renamed_takes = [replace(take, name=name) for take, name in zip(takes, names, strict=True)]
    return sorted(renamed_takes, key=lambda take: take.name.lower())
