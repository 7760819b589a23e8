"""Times the panel in a Blender window against a `frame_set` loop. Both rigs deform a 50,000-vertex mesh."""

from pathlib import Path

from scripts.benchmarks.speed.inputs import Inputs
from scripts.benchmarks.speed.interfaces import build_features
from scripts.benchmarks.speed.timing import measure_min_seconds, print_speedup
from testkit import gui_driver


def report_window(inputs: Inputs, blender: str, profile_directory: Path) -> None:
    timings = gui_driver.run_window_script(
        blender, profile_directory, "scripts.gui.timing_script", inputs.minute.parent, screen="1280x720"
    )
    print(f"Blender {timings['blender']}")
    print_speedup("Sampling Rigify", timings["rigify"]["ours"], "A `frame_set` loop", timings["rigify"]["loop"])
    for name in ("plain", "constrained"):
        rig_timings = timings[name]
        print_speedup(
            f"Sampling {rig_timings['bones']} bones, {name}",
            rig_timings["ours"],
            "A `frame_set` loop",
            rig_timings["loop"],
        )
        print_speedup("Click to heatmap, 60 s", rig_timings["total"], "That loop", rig_timings["loop"])
        print_speedup("Live, after one key changes", rig_timings["live"], "A full rescore", rig_timings["rescore"])
        print(f"Backend time: {rig_timings['backend']:.2f} s. Longest step: {rig_timings['stall'] * 1000:.0f} ms")
    print(f"Overlay with an hour-long take: {timings['overlay'] * 1000:.2f} ms per redraw")
    print("Buttons, 60 s:", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in timings["buttons"].items()))
    features = build_features(inputs.minute, inputs.minute)
    for name in ("fix", "style transfer"):
        python_seconds = measure_min_seconds(features[name].call, 2)
        print_speedup(f"`{name}` from Python", python_seconds, "The panel", timings["buttons"][name.replace(" ", "_")])
