"""Update rules that keep old tasks without replay. Each is a `torch.optim.Optimizer`."""

from dualnet.rules.ewc import Ewc
from dualnet.rules.learned import LearnedOptimizer
from dualnet.rules.predictor import UpdatePredictor
from dualnet.rules.rotation import Rotated, end_task_and_rotate
from dualnet.rules.rule import Rule

__all__ = ["Ewc", "LearnedOptimizer", "Rotated", "Rule", "UpdatePredictor", "end_task_and_rotate"]
