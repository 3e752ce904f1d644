"""Which runs may train as one batched model."""

import hashlib

from core.specs.experiment import JOB_FIELDS
from core.specs.methods import MethodSpec
from core.specs.methods.neural import NeuralSpec


def pack_key(spec: MethodSpec) -> str | None:
    """16 characters that resolved specs have in common if they may share a pack. None if the method never packs."""
    if not isinstance(spec, NeuralSpec) or not spec.free_in_pack:
        return None
    shared = spec.model_dump_json(exclude=JOB_FIELDS | spec.free_in_pack)
    return hashlib.blake2b(shared.encode(), digest_size=8).hexdigest()
