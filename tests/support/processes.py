"""Helpers that wait for processes started by a test."""

import time

import psutil


def wait_until(condition):
    """Poll `condition` and return its first truthy result. Fail after a timeout of 120 s."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
