"""The installed add-on with .blend files of an earlier release, after a reload, and with other animated objects."""

from functools import cache

import pytest

from testkit.blender_runtimes import BPY_MODULE_PARAMS, REPOSITORY_ROOT
from tests.support.blender_cases import CaseResults, list_case_names

MODULES = "release_cases", "persistence_cases", "all_actions_cases"


@pytest.fixture(scope="module", params=BPY_MODULE_PARAMS)
def run_module(request, extension, walk, tmp_path_factory):
    """A function that runs a module of cases once. The modules share one installation."""
    variables = {
        "BLENDER_USER_RESOURCES": tmp_path_factory.mktemp("profile"),
        "ZIP": extension,
        "WALK": walk,
        "FIXTURES": REPOSITORY_ROOT / "tests" / "fixtures" / "release_0_1_0",
    }
    return cache(lambda module: CaseResults(request.param, module, tmp_path_factory.mktemp(module), **variables))


@pytest.mark.parametrize(("module", "case"), [(module, case) for module in MODULES for case in list_case_names(module)])
def test_stored_data(run_module, module, case):
    run_module(module).assert_passed(case)
