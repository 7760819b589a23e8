import math

import pytest
import torch

from motion_judge.networks.flow_layers import ActNorm, AffineCoupling, FlowLayer, InvertibleConv, Squeeze
from motion_judge.networks.glow import CouplingNet, Glow
from motion_judge.networks.style_flow import CONTEXT_NETWORKS, ExtrapolationLayer, StyleDecoder, StyleFlow
from motion_judge.rig.features import HISTORY_LENGTH

LIMBS = [0, 0, 1, 1, 1]
LAYER_FACTORIES = {
    "ActNorm": lambda: ActNorm(5),
    "InvertibleConv": lambda: InvertibleConv(LIMBS),
    "AffineCoupling of the second half": lambda: AffineCoupling(5, False, CouplingNet(2, 3, 2, 8)),
    "AffineCoupling of the first half": lambda: AffineCoupling(5, True, CouplingNet(3, 2, 2, 8)),
    "Squeeze": Squeeze,
    "Extrapolation": lambda: ExtrapolationLayer(5),
}


def randomize_module(module):
    """Return `module` in float64 with weights perturbed from the identity, a random input and a random condition."""
    torch.manual_seed(0)
    for parameter in module.double().parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return module, torch.randn(1, 5, 16, dtype=torch.float64), torch.randn(1, 2, dtype=torch.float64)


def compute_jacobian_log_det(function, x):
    return torch.linalg.slogdet(torch.autograd.functional.jacobian(function, x).reshape(x.numel(), -1))[1]


def test_layer_factories_cover_every_flow_layer():
    assert {type(create_layer()) for create_layer in LAYER_FACTORIES.values()} == set(FlowLayer.__subclasses__())


@pytest.mark.parametrize("name", LAYER_FACTORIES)
def test_layer_inverts_and_log_determinant_matches_jacobian(name):
    layer, x, condition = randomize_module(LAYER_FACTORIES[name]())
    if isinstance(layer, ExtrapolationLayer):
        condition = 0.3 * torch.randn(1, 6, HISTORY_LENGTH + 16, dtype=torch.float64)
    y, log_det_terms = layer(x, condition)
    assert not torch.allclose(y.flatten(), x.flatten())
    torch.testing.assert_close(layer.apply_inverse(y, condition), x)
    torch.testing.assert_close(
        log_det_terms.expand_as(y).sum(), compute_jacobian_log_det(lambda x: layer(x, condition)[0], x)
    )


def test_glow_densities_sum_to_exact_log_likelihood():
    glow, x, condition = randomize_module(Glow(LIMBS, 2, [2, 1, 2], 8))

    def encode_latents(x):
        return torch.cat([z.flatten() for z, _ in glow.encode_windows(x, condition)])

    expected = -(encode_latents(x) ** 2 + math.log(2 * math.pi)).sum() / 2 + compute_jacobian_log_det(encode_latents, x)
    density = glow(x, condition)
    assert density.shape == (1, 2, 16)
    torch.testing.assert_close(density.sum(), expected)
    torch.testing.assert_close(glow.decode_latents([z for z, _ in glow.encode_windows(x, condition)], condition), x)


def test_glow_output_depends_on_condition():
    glow, x, condition = randomize_module(Glow(LIMBS, 2, [1, 1], 8))
    assert not torch.allclose(glow(x, condition), glow(x, condition + 1))


@pytest.mark.parametrize("setting", CONTEXT_NETWORKS)
def test_style_flow_is_exact_invertible_and_depends_only_on_history(setting):
    flow, x, _ = randomize_module(StyleFlow(4, 2, setting, 2, 8))
    x, condition = x[:, :4, :3], 0.3 * torch.randn(1, 4 + 2 + 1, HISTORY_LENGTH + 3, dtype=torch.float64)
    latents, density = flow(x, condition).split([4, 1], dim=1)
    gaussian = -(latents**2 + math.log(2 * math.pi)).sum() / 2
    torch.testing.assert_close(
        density.sum(), gaussian + compute_jacobian_log_det(lambda x: flow(x, condition)[:, :4], x)
    )
    decoder = StyleDecoder(4, 2, setting, 2, 8).double()
    decoder.load_state_dict(flow.state_dict())
    torch.testing.assert_close(decoder.eval()(latents, condition), x)
    dependency_mask = (
        torch.autograd.functional.jacobian(lambda c: flow(x, c)[0, -1, 1], condition)[0, :4].abs().sum(dim=0) > 0
    )
    assert dependency_mask.tolist() == [False] + [True] * HISTORY_LENGTH + [False] * 2
