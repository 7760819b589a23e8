"""Checks the add-on's message types against the backend's handlers and models."""

import importlib.util
import inspect
import json
from typing import get_args, get_type_hints, is_typeddict

import pytest
from pydantic import TypeAdapter

from motion_judge.fixes.request import FixRequest
from motion_judge.fmd.results import FmdReport
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.results import ClipResult
from motion_judge.server import main as server
from motion_judge.server.handlers import TASKS
from motion_judge.style.results import StyleDrift, StyleMap
from testkit.blender_runtimes import REPOSITORY_ROOT

# Importing the addon package would require bpy.
spec = importlib.util.spec_from_file_location("messages", REPOSITORY_ROOT / "addon" / "client" / "messages.py")
messages = importlib.util.module_from_spec(spec)
spec.loader.exec_module(messages)

GENERATE_OPTIONS = messages.StyleGenerateOptions(file="", path=[], seconds=2.0, seed=0, variation=0.0)
# For each task: the number of sampled takes, the options, and the reply type.
EXAMPLES = {
    "score": (1, messages.NoOptions(), messages.ScoreReply),
    "compare": (2, messages.NoOptions(), messages.ScoreReply),
    "fix": (1, messages.FixOptions(frames=(80, 130), checks=["foot_skate"], force=False), messages.FixReply),
    "fmd": (1, messages.FmdOptions(reference="", body="full"), messages.FmdReply),
    "style_map": (2, messages.NoOptions(), messages.StyleMapReply),
    "style_drift": (2, messages.StyleOptions(file=""), messages.StyleDriftReply),
    "style_generate": (2, GENERATE_OPTIONS, messages.StyledMotionReply),
}


def find_nested_type(annotation, predicate):
    """Return the first type in `annotation` that satisfies `predicate`, searching unions and containers."""
    if predicate(annotation):
        return annotation
    return next(filter(None, (find_nested_type(argument, predicate) for argument in get_args(annotation))), None)


def list_missing_keys(message_type, model):
    """Return the dotted paths of the keys in `message_type` that are not fields of the pydantic `model`."""
    missing_keys = []
    for key, annotation in get_type_hints(message_type).items():
        if key not in model.model_fields:
            missing_keys.append(key)
        elif nested_type := find_nested_type(annotation, is_typeddict):
            nested_model = find_nested_type(model.model_fields[key].annotation, lambda t: hasattr(t, "model_fields"))
            missing_keys += [f"{key}.{path}" for path in list_missing_keys(nested_type, nested_model)]
    return missing_keys


def test_task_names_match_the_backend():
    assert set(get_args(messages.TaskName)) == set(TASKS)


@pytest.mark.parametrize(
    ("message_type", "model", "expected"),
    [
        (messages.ClipEntry, ClipResult, ["view", "drift"]),  # added by the server and by the add-on
        (messages.FixOptions, FixRequest, []),
        (messages.FmdReply, FmdReport, []),
        (messages.StyleMapReply, StyleMap, []),
        (messages.StyleDriftReply, StyleDrift, []),
    ],
)
def test_message_keys_are_fields_of_the_backend_model(message_type, model, expected):
    assert list_missing_keys(message_type, model) == expected


def test_style_transfer_options_match_the_handler_signature():
    inspect.signature(TASKS["style_transfer"]).bind(None, **get_type_hints(messages.StyleTransferOptions))


@pytest.mark.parametrize("task", EXAMPLES)
def test_server_accepts_the_request_and_its_reply_has_the_declared_type(task, tmp_path, monkeypatch):
    take_count, options, reply_type = EXAMPLES[task]
    monkeypatch.setattr(server, "read_sampled_clips", lambda *_: [create_demo_clip() for _ in range(take_count)])
    working_directory, job_directory = tmp_path / "server", tmp_path / "job"
    working_directory.mkdir()
    job_directory.mkdir()
    request = messages.Request(job=str(job_directory), task=task, source="", profile="humanoid", options=options)
    server.serve_requests(working_directory, "cpu", [json.dumps(request)])
    TypeAdapter(reply_type).validate_json((job_directory / "reply.json").read_text(), strict=True)
