"""Integration with Blender's event loop: handlers, timers and the task scheduler."""
