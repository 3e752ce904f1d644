"""Image embeddings from pretrained networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor, nn

from core.errors import Unavailable
from core.precision import has_bfloat16
from core.specs.features import Extractor

_WEIGHTS = "model.safetensors"
_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Pretrained:
    name: str
    """The model's name in timm, with its weights' tag."""
    transformer: bool = False

    def network(self, side: int | None) -> nn.Module:
        """timm's float32 model with no classifier, ready for inference."""
        import timm  # Slow to import, and most runs find their features cached.

        size: dict[str, Any] = {"img_size": side} if self.transformer else {}
        weights = {"file": self._weights()}
        try:
            return timm.create_model(
                self.name, pretrained=True, pretrained_cfg_overlay=weights, num_classes=0, **size
            ).eval()
        except SafetensorError as error:
            raise Unavailable(
                f"The pretrained weights in {weights['file']} are cut short or damaged. Delete the folder "
                f"models--timm--{self.name} that holds them, so that they download again, or copy it in anew."
            ) from error

    def load(self, extractor: Extractor, device: torch.device) -> Callable[[Tensor], Tensor]:
        """The function from uint8 [at most `batch`, side, side, 3] on `device` to float32 [N, D]."""
        network: Any = self.network(extractor.side)
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        mean, std = (255 * torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std"))
        network.to(device, dtype, memory_format=torch.channels_last)

        def embed(images: Tensor) -> Tensor:
            # Kernels are chosen by shape, so a short batch would round differently from a full one.
            full = F.pad(images, (0, 0, 0, 0, 0, 0, 0, extractor.batch - len(images)))
            normalised = ((full - mean) / std).to(dtype).permute(0, 3, 1, 2)
            return network(normalised)[: len(images)].float()

        return embed

    def _weights(self) -> str:
        """The path of the weights, downloaded if they are not in the Hugging Face cache yet."""
        import huggingface_hub as hub

        repository = f"timm/{self.name}"
        if isinstance(cached := hub.try_to_load_from_cache(repository, _WEIGHTS), str):
            return cached
        try:
            # One try first: with no network, the download would keep retrying for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, _WEIGHTS), timeout=_TIMEOUT_SECONDS)
            return hub.hf_hub_download(repository, _WEIGHTS)
        except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
            raise Unavailable(
                f"The pretrained weights {repository} are not in {hub.constants.HF_HUB_CACHE} and could not be "
                f"downloaded ({type(error).__name__}). On a machine with a network, run `hf download "
                f"{repository} {_WEIGHTS} --cache-dir weights`, and copy what is in `weights` into that folder. "
                "Or choose features that need no weights: 'hog' or 'handcrafted'."
            ) from error


DENSENET121 = Pretrained("densenet121.tv_in1k")
RESNET18 = Pretrained("resnet18.a1_in1k")
DINOV2 = Pretrained("vit_small_patch14_dinov2.lvd142m", transformer=True)
