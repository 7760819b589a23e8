import pytest

from testkit.blender_runtimes import BPY_MODULE_PARAMS
from tests.support.blender_cases import CaseResults, list_case_names

CASE_MODULES = "keying_cases+rigify_keying_cases"


@pytest.fixture(scope="module", params=BPY_MODULE_PARAMS)
def case_results(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("keying")
    return CaseResults(request.param, CASE_MODULES, directory, BLENDER_USER_RESOURCES=str(directory / "profile"))


@pytest.mark.parametrize("case", list_case_names(CASE_MODULES))
def test_keying(case_results, case):
    case_results.assert_passed(case)
