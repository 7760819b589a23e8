"""Constructs networks by name. Only training and the torch engine import this package."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from motion_judge.networks.autoencoders import ENCODER_CLASSES
from motion_judge.networks.contact_classifier import ContactNet
from motion_judge.networks.fault_classifier import FaultNet
from motion_judge.networks.glow import Glow
from motion_judge.networks.style_flow import STYLE_NETWORKS
from motion_judge.rig.features import CHANNEL_LIMBS, CONDITION_COUNT


def build_network(model: str, arguments: Mapping[str, Any]) -> nn.Module:
    """Return an untrained network for the name `model` and the constructor `arguments` in a profile's manifest."""
    if model in ENCODER_CLASSES:
        return ENCODER_CLASSES[model](**arguments)
    if model in STYLE_NETWORKS:
        return STYLE_NETWORKS[model](**arguments)
    if model == "contacts":
        return ContactNet(**arguments)
    if model == "faults":
        return FaultNet(**arguments)
    return Glow(**{"limbs": CHANNEL_LIMBS, "conditions": CONDITION_COUNT, **arguments})
