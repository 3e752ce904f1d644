"""Whether reduced precision pays on a device."""

import torch

from core.specs.neural import Precision

# cuDNN would round the inputs of float32 convolutions to 10 bits. Backward passes run outside any context of ours.
torch.backends.cudnn.allow_tf32 = False


def has_bfloat16(device: torch.device) -> bool:
    """True where bfloat16 products run in hardware. Emulated, they are slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(precision: Precision, device: torch.device) -> torch.autocast:
    """A context in which matrix products take `precision`. Weights and their updates stay float32."""
    reduced = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    # A cached cast would be left out of a captured CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=reduced, cache_enabled=False)
