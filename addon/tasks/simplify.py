"""Simplifies the keys of a scored take, and scores the result."""

from collections.abc import Callable

from ..runtime.scheduler import Steps
from ..scene import keying
from ..store import contact_overrides
from ..store.results import TakeReference
from .fix import (
    compute_current_fingerprint,
    ensure_current_result,
    get_result_to_take_mapping,
    rescore_edited_take,
    run_while_unchanged,
)


def simplify_take(reference: TakeReference, tolerance_cm: float, on_edited: Callable[[], None]) -> Steps:
    """Simplify the take that `reference` identifies into its working copy, and keep its foot contacts."""
    scene, take = reference.scene, reference.plan_takes()[0]
    old_result = yield from ensure_current_result(reference)
    to_take = get_result_to_take_mapping(old_result)
    contacts = {
        bone: [to_take.map_range(*interval) for interval in intervals]
        for bone, intervals in contact_overrides.get_contacts(old_result).items()
    }
    fingerprint = yield from compute_current_fingerprint(scene, take)
    slices = keying.simplify_action(scene, take, tolerance_cm / 100, contacts)
    result = yield from run_while_unchanged("Simplifying", take, fingerprint, slices)
    on_edited()
    old_count, new_count = result.key_counts
    message = (
        f"Simplify reduced {old_count} keys to {new_count}, and moved bones by up to {100 * result.max_error:.1f} cm."
    )
    yield from rescore_edited_take(old_result, result.action, [message])
