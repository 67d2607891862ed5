import kertile
from kertile import demo


def test_the_demo_names_the_instruction_set_and_every_model_beats_a_constant(capsys):
    demo.main()
    lines = capsys.readouterr().out.splitlines()
    assert kertile.instruction_set() in lines[0]
    rows = [line.split() for line in lines if line.startswith(("Quantile", "Expectile"))]
    assert len(rows) == 4
    assert all(float(row[2]) > 0.1 for row in rows)
