import pytest
import torch

from core.training.threads import threaded


def threads_given(kernel, dtype, most):
    """The number of threads in the first two calls of a step."""
    seen, x = [], torch.zeros(2**16, dtype=dtype)
    with threaded(lambda: seen.append((kernel(x), torch.get_num_threads())), most) as step:
        step()
        step()
    return [threads for _, threads in seen]


@torch.library.custom_op("test_threads::shared_sum", mutates_args=())
def shared_sum(x: torch.Tensor, harmless: int) -> torch.Tensor:
    """Sums in float32, in another order on more than `harmless` threads."""
    rows = x.view(-1, 256).float()
    return sum(rows.flip(0) if torch.get_num_threads() > harmless else rows).to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("harmless", "given"), [(1, 1), (3, 2), (6, 6)])
def test_a_step_takes_the_most_threads_that_change_no_sum(dtype, harmless, given):
    assert threads_given(lambda x: shared_sum(x, harmless), dtype, 6) == [1, given]


def test_the_trials_leave_the_steps_tensors_and_the_thread_count_alone():
    before, total = torch.get_num_threads(), torch.zeros(3)
    with threaded(lambda: total.add_(1), before + 1) as step:
        step()
    assert (total.tolist(), torch.get_num_threads()) == ([1, 1, 1], before)
