"""The default engine: runs ONNX graphs, exported from the torch modules, on the CPU."""

from collections.abc import Iterable
from pathlib import Path

import onnxruntime

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import INPUT_NAMES, Engine


class OnnxEngine(Engine):
    name = "cpu (onnxruntime)"
    batch_size = 16  # a larger batch exceeds the CPU cache

    def __init__(self, directory: Path, networks: Iterable[str], thread_count: int):
        self.thread_count = thread_count
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1  # the operators are too small to divide, so batches run in parallel instead
        self.sessions = {}
        for model in networks:
            path = directory / f"{model}.onnx"
            try:  # load from bytes, so that a graph cannot reference external files
                self.sessions[model] = onnxruntime.InferenceSession(
                    path.read_bytes(), options, ["CPUExecutionProvider"]
                )
            except Exception as error:  # onnxruntime's exceptions have no common base class
                raise JudgeError(f"{path} cannot be loaded: {error}. Install or train the profile again.") from error

    def run_network(self, model: str, *inputs: FloatArray) -> FloatArray:
        output: FloatArray = self.sessions[model].run(None, dict(zip(INPUT_NAMES, inputs, strict=False)))[0]
        return output
