"""Bindings that specify how a control is transformed to bring a measured bone to its target."""

from dataclasses import dataclass
from typing import Literal

# rotate     the control gets the bone's rotation delta
# aim        as rotate, but the rig determines the bone's twist
# transform  the control rotates and translates as if it were parented to the bone
# translate  as transform, but without the rotation
# pole       as translate in the first iteration; then it orbits the limb's root-to-end axis to align the middle joint
# swivel     the control's Y rotation rotates an IK limb about its root-to-end axis
BindingMode = Literal["rotate", "aim", "transform", "translate", "pole", "swivel"]


@dataclass(frozen=True)
class Switch:
    """A custom bone property from 0 to 1, such as IK/FK, that disables a control when it equals `disabled_value`."""

    bone: str
    name: str
    disabled_value: float


@dataclass(frozen=True)
class Binding:
    """Connects `control` to the measured `bone`. It is active while all `switches` are enabled."""

    control: str
    bone: str
    mode: BindingMode
    switches: tuple[Switch, ...] = ()
    joint_bone: str = ""  # transform: the bone whose joint determines the position; swivel and pole: the limb's end
    middle_bone: str = ""  # swivel and pole: the knee or elbow
