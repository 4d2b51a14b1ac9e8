"""The rival: scikit-learn's ridge classifier on the frozen backbone's features."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from torch import Tensor
from torch.nn import functional as F

PENALTIES = np.logspace(-3, 2, 11)
FOLDS = 5


def peer_predictions(train: Tensor, labels: Sequence[str], test: Tensor) -> list[str]:
    """The penalty is the one with the best cross-validated accuracy on `train`."""
    folds = min(FOLDS, *Counter(labels).values())
    search = GridSearchCV(RidgeClassifier(), {"alpha": PENALTIES}, cv=folds)
    search.fit(F.normalize(train.double()).numpy(), labels)
    return list(search.predict(F.normalize(test.double()).numpy()))
