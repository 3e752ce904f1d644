"""Whether reduced precision pays on a device."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """True where bfloat16 products run in hardware. Emulated, they are slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
