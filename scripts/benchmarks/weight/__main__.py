"""Measures the weight checks and their fixes.

Usage: python -m scripts.benchmarks.weight mocap FILE...   false alarms, and flights retimed to another gravity
       python -m scripts.benchmarks.weight keyed FILE...   procedurally keyed faults on the skeleton of each file
"""

import argparse
from pathlib import Path

from scripts.benchmarks.weight.keyed import run_keyed_benchmark
from scripts.benchmarks.weight.mocap import run_mocap_benchmark

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("kind", choices=["mocap", "keyed"])
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--fix", action="store_true", help="also fix each fault that is found")
parser.add_argument("--count", type=int, default=5, help="keyed cases per skeleton and kind")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
if arguments.kind == "mocap":
    run_mocap_benchmark(arguments.files, arguments.fix)
else:
    run_keyed_benchmark(arguments.files, arguments.fix, arguments.count, arguments.seed)
