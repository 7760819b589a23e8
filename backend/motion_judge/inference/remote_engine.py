"""Lets worker processes share the torch engine of their parent, so that only one process owns the GPU."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection
from typing import NamedTuple

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import Engine, EngineKey, NetworkCall, create_engine


class NetworkRequest(NamedTuple):
    key: EngineKey
    calls: Sequence[NetworkCall]


class NetworkReply(NamedTuple):
    engine_name: str
    batch_size: int
    outputs: list[FloatArray]  # one per call


class RemoteEngine(Engine):
    """Sends its calls through `pipe` to a process that passes them to `answer_requests`."""

    def __init__(self, pipe: Connection, key: EngineKey) -> None:
        self._pipe, self._key = pipe, key
        self.name, self.batch_size, _ = self._send_request([])

    def run_network(self, model: str, *inputs: FloatArray) -> FloatArray:
        return self.run_networks([NetworkCall(model, inputs)])[0]

    def run_networks(self, calls: Sequence[NetworkCall]) -> list[FloatArray]:
        return self._send_request(calls).outputs

    def _send_request(self, calls: Sequence[NetworkCall]) -> NetworkReply:
        self._pipe.send(NetworkRequest(self._key, calls))
        reply: NetworkReply | JudgeError = self._pipe.recv()
        if isinstance(reply, JudgeError):
            raise reply
        return reply


def answer_requests(requests: Mapping[Connection, NetworkRequest]) -> None:
    """Run the calls of all `requests` in shared batches, and send each pipe its outputs or a JudgeError."""
    pipes_by_key = defaultdict(list)
    for pipe, request in requests.items():
        pipes_by_key[request.key].append(pipe)
    for key, pipes in pipes_by_key.items():
        replies: Sequence[NetworkReply | JudgeError]
        try:
            engine = create_engine(key)
            outputs = iter(engine.run_networks([call for pipe in pipes for call in requests[pipe].calls]))
            replies = [
                NetworkReply(engine.name, engine.batch_size, list(islice(outputs, len(requests[pipe].calls))))
                for pipe in pipes
            ]
        except JudgeError as error:
            replies = [error] * len(pipes)
        except RuntimeError as error:  # torch's base class, as for exhausted GPU memory
            replies = [JudgeError(f"The device '{key.device}' failed: {error}. Use the device 'cpu'.")] * len(pipes)
        for pipe, reply in zip(pipes, replies, strict=True):
            with suppress(OSError):  # a dead worker is detected when its pipe is read
                pipe.send(reply)
