"""The subset of the glTF schema that motion and its skin need. Other properties are ignored."""

import re
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt
from pydantic.alias_generators import to_camel

from motion_judge.formats.validation import MAX_VALUE

Index = NonNegativeInt
Number = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]
Interpolation = Literal["LINEAR", "STEP", "CUBICSPLINE"]


class _GltfModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Asset(_GltfModel):
    version: str = Field(pattern=r"^2\.")


class Resource(_GltfModel):
    """A buffer or an image."""

    uri: str | None = None


class MeshoptCompression(_GltfModel):
    buffer: Index
    byte_offset: NonNegativeInt = 0
    byte_length: NonNegativeInt
    byte_stride: int = Field(ge=1, le=256)
    count: PositiveInt
    mode: Literal["ATTRIBUTES", "TRIANGLES", "INDICES"]
    filter: Literal["NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR"] = "NONE"

    @property
    def decoded_byte_length(self) -> int:
        return self.count * self.byte_stride


class BufferViewExtensions(_GltfModel):
    meshopt: MeshoptCompression | None = Field(
        default=None, validation_alias=AliasChoices("KHR_meshopt_compression", "EXT_meshopt_compression")
    )


class BufferView(_GltfModel):
    buffer: Index
    byte_offset: NonNegativeInt = 0
    byte_length: NonNegativeInt
    byte_stride: int = Field(default=0, ge=0, le=252)
    extensions: BufferViewExtensions | None = None


class SparseValues(_GltfModel):
    buffer_view: Index
    byte_offset: NonNegativeInt = 0


class SparseIndices(SparseValues):
    component_type: Literal[5121, 5123, 5125]


class SparseStorage(_GltfModel):
    count: PositiveInt
    indices: SparseIndices
    values: SparseValues


class Accessor(_GltfModel):
    buffer_view: Index | None = None
    byte_offset: NonNegativeInt = 0
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    normalized: bool = False
    count: NonNegativeInt
    type: str
    sparse: SparseStorage | None = None


class Node(_GltfModel):
    name: str | None = None
    children: tuple[Index, ...] = ()
    matrix: Annotated[tuple[Number, ...], Field(min_length=16, max_length=16)] | None = None  # column-major
    translation: tuple[Number, Number, Number] = (0, 0, 0)
    rotation: tuple[Number, Number, Number, Number] = (0, 0, 0, 1)  # XYZW
    scale: tuple[Number, Number, Number] = (1, 1, 1)
    mesh: Index | None = None
    skin: Index | None = None


class Skin(_GltfModel):
    name: str | None = None
    joints: tuple[Index, ...] = ()
    inverse_bind_matrices: Index | None = None


class Primitive(_GltfModel):
    attributes: dict[str, Index] = {}
    indices: Index | None = None
    mode: int = 4  # triangles
    extensions: dict[str, object] | None = None


class Mesh(_GltfModel):
    primitives: tuple[Primitive, ...] = ()


class AnimationPointer(_GltfModel):
    pointer: str  # a JSON pointer, such as "/nodes/3/rotation"


class TargetExtensions(_GltfModel):
    animation_pointer: AnimationPointer | None = Field(default=None, alias="KHR_animation_pointer")


class ChannelTarget(_GltfModel):
    node: Index | None = None
    path: str
    extensions: TargetExtensions | None = None

    def resolve_property(self) -> tuple[int | None, str]:
        """Return the index of the animated node, if it is one, and the property's name, for both kinds of target."""
        pointer = self.extensions and self.extensions.animation_pointer
        if self.path == "pointer" and pointer and (match := re.fullmatch(r"/nodes/(\d+)/(\w+)", pointer.pointer)):
            return int(match[1]), match[2]
        return self.node, self.path


class AnimationChannel(_GltfModel):
    sampler: Index
    target: ChannelTarget


class AnimationSampler(_GltfModel):
    input: Index
    output: Index
    interpolation: Interpolation = "LINEAR"


class Animation(_GltfModel):
    name: str | None = None
    channels: tuple[AnimationChannel, ...] = ()
    samplers: tuple[AnimationSampler, ...] = ()


class HumanBone(_GltfModel):
    bone: str = ""  # VRM 0 lists its bones; VRM 1 keys them by name
    node: int = -1


class VrmHumanoid(_GltfModel):
    human_bones: dict[str, HumanBone] | tuple[HumanBone, ...] = ()


class Vrm(_GltfModel):
    humanoid: VrmHumanoid | None = None


class Extensions(_GltfModel):
    vrm_animation: Vrm | None = Field(default=None, alias="VRMC_vrm_animation")
    vrm_1: Vrm | None = Field(default=None, alias="VRMC_vrm")
    vrm_0: Vrm | None = Field(default=None, alias="VRM")


class GltfDocument(_GltfModel):
    asset: Asset
    buffers: tuple[Resource, ...] = ()
    images: tuple[Resource, ...] = ()
    buffer_views: tuple[BufferView, ...] = ()
    accessors: tuple[Accessor, ...] = ()
    nodes: tuple[Node, ...] = ()
    skins: tuple[Skin, ...] = ()
    meshes: tuple[Mesh, ...] = ()
    animations: tuple[Animation, ...] = ()
    extensions: Extensions | None = None
