"""Decodes buffer views that are compressed with EXT_meshopt_compression or KHR_meshopt_compression."""

from motion_judge.common.errors import SetupError
from motion_judge.formats.gltf.schema import MeshoptCompression

# The codec spends at least 1 bit on 256 bytes of output, so more output than this per byte of input is corrupted.
MAX_COMPRESSION_RATIO = 2048


def decode_meshopt(data: memoryview, compression: MeshoptCompression, source: str) -> memoryview:
    """Return the decoded `data`. Raise ValueError if it is invalid, and SetupError if the library is missing."""
    if compression.decoded_byte_length > MAX_COMPRESSION_RATIO * len(data):
        raise ValueError(f"{len(data)} bytes cannot hold {compression.count} elements")
    try:
        import meshopt
    except ImportError as error:
        raise SetupError(
            f"{source}: it is compressed with meshopt, and the library that decodes this is not installed; it has no "
            "build for Windows on ARM. Run 'pip install meshopt', or export the file without compression."
        ) from error
    try:
        elements = meshopt.decode_gltf_buffer(
            bytes(data), compression.count, compression.byte_stride, compression.mode, compression.filter
        )
    except RuntimeError as error:
        raise ValueError(str(error)) from error
    return memoryview(elements.tobytes())
