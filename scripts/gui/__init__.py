"""Scripts that run in a Blender window under Xvfb, for the manual's screenshots and the speed benchmark."""
