import torch

from core.features.hog import hog


def test_features_depend_neither_on_threads_nor_on_batch_mates():
    images = torch.randint(256, (400, 27, 27, 1), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = hog(images)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(together, torch.cat([hog(part) for part in images.split(7)]))
