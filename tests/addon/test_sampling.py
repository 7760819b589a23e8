import pytest

from testkit.blender_runtimes import BPY_MODULE_PARAMS
from tests.support.blender_cases import CaseResults, list_case_names

CASE_MODULES = "sampling_cases", "shortcut_cases", "isolation_cases+companion_cases"


@pytest.fixture(scope="module", params=BPY_MODULE_PARAMS)
def case_results(request, tmp_path_factory):
    directories = {module: tmp_path_factory.mktemp(module) for module in CASE_MODULES}
    return {
        module: CaseResults(request.param, module, directory, BLENDER_USER_RESOURCES=str(directory / "profile"))
        for module, directory in directories.items()
    }


@pytest.mark.parametrize(
    ("module", "case"), [(module, case) for module in CASE_MODULES for case in list_case_names(module)]
)
def test_sampling(case_results, module, case):
    case_results[module].assert_passed(case)
