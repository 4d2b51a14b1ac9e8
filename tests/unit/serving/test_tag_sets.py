import torch

from dualnet.serving.tag_sets import TagSets
from dualnet.tags import joined

SETS = TagSets.of([joined(it) for it in [[], ["sea"], ["sea", "sun"], ["sun"]]])


def test_ordinary_classes_are_no_sets():
    assert TagSets.of(["sea", "sun"]) is None


def test_a_rare_set_is_likeliest_where_each_of_its_tags_is_likely():
    scores = torch.tensor([[-0.3, 0.6, 0.1, 0.6]])
    assert SETS.likelihoods(scores).argmax() == 2


def test_a_set_that_shares_a_tag_is_a_smaller_error_than_one_that_shares_none():
    sea, both, sun = (SETS.loss(it[None], torch.tensor([1])) for it in torch.eye(4)[1:])
    assert sea < both < sun


def test_a_row_is_misranked_by_the_rows_without_its_tag_that_score_as_high():
    scores = torch.zeros(4, 4)
    scores[:, 1] = torch.tensor([0.9, 0.4, 0.5, 0.1])
    assert SETS.misrankings(scores, torch.tensor([1, 1, 0, 0])).tolist() == [0, 0.5, 0, 0]
