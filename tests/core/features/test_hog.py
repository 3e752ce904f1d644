import torch

from core.features.handcrafted import hog


def test_features_depend_neither_on_threads_nor_on_batch_mates():
    images = torch.randint(256, (400, 27, 27, 1), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = hog(images)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(together, torch.cat([hog(part) for part in images.split(7)]))


def test_features_follow_the_direction_of_stripes_and_not_their_place_or_contrast():
    stripes = (torch.arange(28) // 4 % 2 * 200).to(torch.uint8).expand(28, 28)
    images = torch.stack([stripes, stripes.roll(1, 1) // 2 + 50, stripes.T])[..., None]
    upright, moved, lying = hog(images)
    assert torch.cosine_similarity(upright, moved, 0) > 0.9
    assert torch.cosine_similarity(upright, lying, 0) < 0.3
