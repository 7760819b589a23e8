"""The Blender add-on. It samples armatures, sends the samples to the backend process, and displays the results."""

from . import cli_command, operators, panels, properties
from .client import preferences
from .drawing import registration as overlays
from .operators import shortcuts
from .runtime import scheduler
from .scene import stored_settings
from .tasks import live_update, persistence, torch_installer

MODULES = (
    *(stored_settings, preferences, properties, scheduler, live_update, persistence, torch_installer),
    *(operators, shortcuts, panels, cli_command, overlays),
)


def register() -> None:
    for module in MODULES:
        module.register()


def unregister() -> None:
    for module in reversed(MODULES):
        module.unregister()
