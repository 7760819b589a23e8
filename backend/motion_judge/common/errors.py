"""Exceptions whose messages are shown to users."""


class JudgeError(Exception):
    """An expected failure. The message names the affected input, the cause and the remedy."""


class SetupError(JudgeError):
    """A failure caused by the installation or the configuration. A baseline never marks it as known."""
