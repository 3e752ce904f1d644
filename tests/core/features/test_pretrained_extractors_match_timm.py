import os
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from PIL import Image
from sklearn.datasets import load_sample_images

from core.errors import Unavailable
from core.features.pretrained import DENSENET121, DINOV2, RESNET18
from core.specs.features import extractors


@pytest.mark.parametrize(
    ("name", "model", "width"),
    [("resnet18", RESNET18, 512), ("densenet121", DENSENET121, 1024), ("dinov2", DINOV2, 384)],
)
@torch.inference_mode()
def test_features_match_float32_and_do_not_depend_on_batch_mates(name, model, width):
    extractor = extractors()[name]
    try:
        network = model.network(extractor.side)
    except Unavailable as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))
    assert network.pretrained_cfg["interpolation"] == "bicubic", "`Images.batches` resizes that way"
    photos = [Image.fromarray(photo).resize((extractor.side, extractor.side)) for photo in load_sample_images().images]
    images = torch.from_numpy(np.array(photos))
    imagenet = (images / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    embed = resolve_name(extractor.load)(extractor, torch.device("cpu"))
    features = embed(images)
    assert features.shape == (2, width) and features.dtype == torch.float32
    assert torch.cosine_similarity(features, network(imagenet.permute(0, 3, 1, 2))).min() > 0.99
    assert torch.equal(embed(images[1:])[0], features[1])


def test_a_host_with_no_network_is_told_which_weights_to_provide_and_where(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(Unavailable, match=f"timm/resnet18.a1_in1k are not in {tmp_path}"):
        RESNET18.network(224)


def test_damaged_weights_are_named(monkeypatch, tmp_path):
    (file := tmp_path / "model.safetensors").write_bytes(b"cut short")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(file))
    with pytest.raises(Unavailable, match=f"{file} are cut short"):
        RESNET18.network(224)
