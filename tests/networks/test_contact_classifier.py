"""Tests of the contact network and its training."""

import numpy as np
import torch

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.contacts.model import CONTACT_MANIFEST, CONTACT_MODEL_DIRECTORY, CONTACT_NETWORK
from motion_judge.inference.engine import load_networks
from motion_judge.schema.config import Config
from motion_judge.training.contacts import build_dataset
from motion_judge.training.trainers.contact_classifier import train_contact_network
from tests.support.edits import make_walk

DATASET = build_dataset(analyze_clips([make_walk(4)], Config()))


def run_shipped_network(points, device):
    engine = load_networks(CONTACT_MODEL_DIRECTORY / CONTACT_MANIFEST, {CONTACT_NETWORK: {}}, device, 0)
    return engine.run_network(CONTACT_NETWORK, np.ascontiguousarray(points[None], np.float32))


def test_onnx_matches_torch_at_another_position_and_heading():
    points = DATASET[0]
    moved = points[..., ::-1] * [1, 1, -1] + [3, 2, -1]
    np.testing.assert_allclose(run_shipped_network(moved, "cpu"), run_shipped_network(points, "torch-cpu"), atol=0.02)


def test_training_learns_the_contacts_of_a_walk():
    torch.manual_seed(0)
    points, labels, bounds = map(torch.from_numpy, DATASET)
    network = train_contact_network(points, labels, bounds, steps=40, batch_size=4)
    assert ((network(points[None])[0] > 0) == (labels > 0.5)).float().mean() > 0.85
