"""Learning from unlabelled rows: confident predictions on clean rows teach those on augmented ones."""

from torch import Tensor


def pseudo_label_loss(teacher: Tensor, student: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """The mean cross-entropy, to which doubtful rows add 0, and the share of confident rows; logits [..., B, K]."""
    confidence, guess = teacher.detach().softmax(-1).max(-1)
    confident = (confidence >= threshold).float()
    log_q = student.log_softmax(-1).gather(-1, guess[..., None])[..., 0]
    return -(confident * log_q).mean(-1), confident.mean(-1)
