"""The installed add-on with the platform mocked as macOS."""

from unittest.mock import patch

import bpy

from .helpers import get_torch_installer, set_up

__all__ = ["set_up"]


def case_gpu_set_up_on_an_intel_mac_reports_the_cause_without_a_download():
    installer = get_torch_installer()
    with (
        patch("platform.system", return_value="Darwin"),
        patch("platform.machine", return_value="x86_64"),
        patch("subprocess.Popen", side_effect=AssertionError("a process was started")),
    ):
        installer.start_installation()
    assert "Intel Mac" in installer.error and not installer.status


def case_gpu_set_up_operator_is_disabled_on_an_intel_mac_only():
    system = bpy.context.preferences.system
    had_online_access, system.use_online_access = system.use_online_access, True
    try:
        for machine, is_enabled in (("x86_64", False), ("arm64", True)):
            with patch("platform.system", return_value="Darwin"), patch("platform.machine", return_value=machine):
                assert bpy.ops.motion_judge.set_up_gpu.poll() == is_enabled, machine
    finally:
        system.use_online_access = had_online_access
