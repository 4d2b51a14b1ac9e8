"""The terms of the supervised loss (Equation 6)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dualnet.runtime.hardware import send


def masked_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy among the batch's own classes, so that new classes do not crush old ones."""
    absent = torch.ones_like(logits[0], dtype=torch.bool).index_fill(0, targets, False)
    return F.cross_entropy(logits.masked_fill(absent, -torch.inf), targets)


def soft_label_loss(logits: Tensor, stored: Sequence[Tensor], temperature: float) -> Tensor:
    """KL(stored ‖ current), averaged over the samples.

    Stored logits say nothing about classes that came later, so those are left out.
    """
    padded = pad_sequence(list(stored), batch_first=True, padding_value=-torch.inf)
    teacher = send(padded, logits.device)
    unseen = teacher.isneginf()

    def log_probabilities(values: Tensor) -> Tensor:
        # A finite floor keeps rows with no soft label at zero loss instead of NaN.
        return (values / temperature).masked_fill(unseen, -1e9).log_softmax(dim=1)

    student = log_probabilities(logits[:, : teacher.shape[1]])
    return F.kl_div(student, log_probabilities(teacher), reduction="batchmean", log_target=True)
