"""Runs test cases inside Blender."""

import ast
import json
import subprocess

import pytest

from testkit.blender_runtimes import REPOSITORY_ROOT, make_environment

CASE_DIRECTORY = REPOSITORY_ROOT / "tests" / "addon" / "inside"


def list_case_names(modules):
    """Return the case names of `modules`, which has one or more module names separated by "+"."""
    sources = [(CASE_DIRECTORY / f"{module}.py").read_text(encoding="utf-8") for module in modules.split("+")]
    return [
        node.name[5:]
        for source in sources
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("case_")
    ]


class CaseResults:
    """Runs every `case_` function of `modules` in tests/addon/inside in one Blender process, in `directory`."""

    def __init__(self, blender, modules, directory, **variables):
        code = f"import sys; sys.path.append({str(REPOSITORY_ROOT)!r}); "
        code += f"from tests.addon.inside import runner; runner.run_cases(*{modules.split('+')!r})"
        process = subprocess.run(
            blender.build_command(code),
            cwd=directory,
            env=make_environment(**variables),
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.directory = directory
        self.output = process.stdout + process.stderr
        path = directory / "outcomes.json"
        self.failures = json.loads(path.read_text()) if path.exists() else {}

    def assert_passed(self, case):
        failure = self.failures.get(case, f"Blender stopped before this case:\n{self.output[-3000:]}")
        if failure:
            pytest.fail(failure, pytrace=False)
