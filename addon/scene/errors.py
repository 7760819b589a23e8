"""The exception type for errors that are reported to the user in Blender."""


class SceneError(Exception):
    """The scene cannot be sampled or keyed. The message names the data-block, the cause and the remedy."""
