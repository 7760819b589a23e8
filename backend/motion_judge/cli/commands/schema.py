"""`motion-judge schema`."""

import json

import typer


def run_schema() -> None:
    """Print the JSON Schema of the reports of `score` and `compare`."""
    from motion_judge.reports.json_csv_junit import build_json_schema

    typer.echo(json.dumps(build_json_schema(), indent=1))
