from dualnet_cli import display


def test_a_table_wider_than_the_terminal_is_not_cut(capsys):
    row = ["0123456789abcdef" * 8, "a label of several words", "[red]"]
    display.show_rows(["Id", "Label", "Looks like"], [row])
    assert capsys.readouterr().out.splitlines()[1].rstrip() == "  ".join(row)
