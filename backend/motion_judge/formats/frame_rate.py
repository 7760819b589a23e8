"""Recovers frame rates from the rounded frame times that files store."""

# The largest relative error of a frame time that is snapped to a common rate, and to an NTSC or integer rate.
_COMMON_RATE_TOLERANCE, _OTHER_RATE_TOLERANCE = 0.02, 0.003
_COMMON_RATES = (30.0, 60.0, 24.0, 25.0, 120.0, 100.0, 50.0, 20.0, 15.0, 12.0, 48.0, 90.0, 240.0)
_NTSC_RATES = tuple(rate * 1000 / 1001 for rate in (30, 60, 24, 120, 48, 240))


def frame_time_to_fps(seconds: float, error: float) -> float:
    """Return the frame rate for a frame time of `seconds` that was rounded or truncated by up to `error` seconds."""
    exact_fps = 1 / seconds
    error = max(error, seconds * 2e-5)  # some writers print float32 noise in full
    for rates, tolerance in (
        (_COMMON_RATES, _COMMON_RATE_TOLERANCE),
        (_NTSC_RATES, _OTHER_RATE_TOLERANCE),
        ((max(1.0, round(exact_fps, 0)),), _OTHER_RATE_TOLERANCE),
    ):
        nearest_fps = min(rates, key=lambda rate: abs(1 / rate - seconds))
        if abs(1 / nearest_fps - seconds) < min(error, tolerance * seconds):
            return nearest_fps
    return exact_fps
