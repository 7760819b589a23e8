"""The add-on's backend process. It serves requests until its stdin closes.

It writes the name of its inference device to the file `device` in a private directory, which it removes on exit.
A request is a line of JSON: `{"job": a directory of sampled takes, "task": a key of TASKS, "source": the .blend file or
"", "profile": ..., "options": the handler's arguments}`. The job directory holds:

    progress      one byte per completed percent
    cancel        created by the add-on to cancel the request
    *.npz         arrays, which Blender would parse too slowly as JSON
    reply.json    the handler's return value, or {"error": a message}; written last

If the request has `"needs_ground": true` and a take has a `ground` setting, the reply is `{"ground": the names for each
take}` instead. The add-on then samples that ground, and repeats the request without the flag.

If it has `"is_incremental": true`, the networks run only on the windows that differ from those of earlier requests.
"""

import contextlib
import json
import shutil
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.formats.blender.ground import list_ground_names
from motion_judge.formats.blender.samples import read_sampled_clips
from motion_judge.schema.config import Config, load_config
from motion_judge.scoring.scorer import preload_networks
from motion_judge.server.handlers import TASKS
from motion_judge.server.pose_cache import PoseCache
from motion_judge.server.request import TaskContext
from motion_judge.server.window_cache import WindowCache


class _Cancelled(BaseException):
    """Raised by the progress callback. It derives from BaseException so that no `except Exception` catches it."""


def serve_requests(directory: Path, device: str, requests: Iterable[str] = sys.stdin) -> None:
    """Handle each JSON line of `requests` on `device`, then remove the private `directory`."""
    pose_cache, window_cache = PoseCache(), WindowCache()
    try:
        with contextlib.suppress(Exception):  # each request raises the same error again and reports it
            (directory / "device").write_text(preload_networks(device))
        for line in requests:
            request = json.loads(line)
            job_directory = Path(request["job"])
            try:
                with window_cache.wrap_engines(request.get("is_incremental", False)):
                    reply = _handle_request(job_directory, request, device, pose_cache)
                with write_atomically(job_directory / "reply.json") as temporary_path:
                    temporary_path.write_text(json.dumps(reply))
            except _Cancelled:
                shutil.rmtree(job_directory, ignore_errors=True)
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _handle_request(job_directory: Path, request: dict[str, Any], device: str, pose_cache: PoseCache) -> dict[str, Any]:
    """Run the handler of `request` and return its reply, or {"error": message} if it raises an exception."""
    source = request["source"]
    try:
        with (job_directory / "progress").open("wb", buffering=0) as progress_file:

            def report_progress(fraction: float) -> None:
                if (job_directory / "cancel").exists():
                    raise _Cancelled
                progress_file.write(b"." * (int(100 * fraction) - progress_file.tell()))

            report_progress(0)
            config = load_config(None, search_directory=Path(source).parent) if source else Config()
            if request.get("needs_ground") and any(names := list_ground_names(job_directory, config, Path(source))):
                return {"ground": names}
            context = TaskContext(
                job_directory,
                read_sampled_clips(job_directory, source, None, pose_cache.convert_matrices),
                config,
                device,
                request["profile"],
                report_progress,
            )
            reply = TASKS[request["task"]](context, **request["options"])
            report_progress(1)
            return reply
    except JudgeError as error:
        return {"error": str(error).removeprefix(f"{source}: ")}  # the user has that file open
    except OSError as error:
        return {"error": f"The backend could not use a file: {error}."}
    except Exception as error:  # reply with one line, log the traceback and keep serving
        traceback.print_exc()
        return {"error": f"The backend failed unexpectedly ({type(error).__name__}: {error})."}
