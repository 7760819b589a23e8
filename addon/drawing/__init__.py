"""GPU overlays for the animation editors and the 3D Viewport."""
