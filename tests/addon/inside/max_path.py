"""An audit hook that enforces Windows' MAX_PATH, which Wine does not. The backend loads it as sitecustomize."""

import errno
import os
import sys

MAX_PATH = 260
FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rmdir", "os.scandir"}


def reject_long_path(event, arguments):
    if event in FILE_EVENTS and isinstance(arguments[0], str | os.PathLike):
        path = os.path.abspath(arguments[0])  # noqa: PTH100 (Path.resolve can add the extended-length prefix)
        if len(path) >= MAX_PATH and not path.startswith("\\\\?\\"):
            raise FileNotFoundError(errno.ENOENT, f"The path has {len(path)} characters, which exceeds MAX_PATH", path)


if __name__ == "sitecustomize":
    sys.addaudithook(reject_long_path)
