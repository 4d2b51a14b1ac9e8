from dualnet.schemas import Prediction, Ranked
from dualnet.sources import Item
from dualnet_cli.commands.answer_files import table_of


def test_a_sources_column_never_passes_for_an_answer():
    item = Item("a.png", None, bytes, metadata={"accepted": "yes", "label": "good", "lot": 7})
    top = [Ranked(label="name", probability=0.9), Ranked(label="lot", probability=0.1)]
    answer = Prediction.of(top, 0.5, model_version="v1", accepted=False)
    columns, (answered, failed) = table_of([(item, answer), (item, "Damaged.")], one_hot=True)
    assert columns[8:11] == ["accepted", "lot", "class_name"]
    assert [answered[each] for each in columns[8:11]] == [False, 0, 1]
    sources = {"source_accepted": "yes", "source_label": "good", "source_lot": 7}
    assert failed == {"name": "a.png", "error": "Damaged.", **sources}
