from pathlib import Path

from tests.samples import wine_sheet

QUICK = ("--method", "supervised", "--set", "split.policy=holdout")


def test_upload_takes_the_reading_options_and_shows_what_it_read(fewlabel):
    rows = ["mass,town,day,label", "1,Köln,2024-01-31,AA", "2,Köln,2024-02-01,Aa", "3,Bonn,,AA", "4,Bonn,,todo"]
    Path("genes.csv").write_text("\n".join(rows), encoding="cp850")
    shown = fewlabel("upload", "genes.csv", "--exact-labels", "--unlabelled", "todo", "--encoding", "cp850").err
    for line in ("Classes: 'AA' (2), 'Aa' (1)", "Numbers: 'mass'", "Categories: 'town'", "Dates and times: 'day'"):
        assert line in shown.splitlines()
    assert "not an encoding" in fewlabel("upload", "genes.csv", "--encoding", "base64", code=1).err


def test_train_replaces_its_own_predictions_but_none_that_were_filled_in(fewlabel, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("wine.csv").write_bytes(wine_sheet(keep=lambda row: row % 5 == 0)[0])
    fewlabel("train", "wine.csv", *QUICK)
    fewlabel("train", "wine.csv", *QUICK, "--model", "model.zip")
    output = Path("wine-predictions.csv")
    output.write_text(typed := output.read_text().replace("w001,,", "w001,Barolo,"))
    for command in (("train", "wine.csv"), ("predict", "model.zip", "wine.csv")):
        assert "labels that you typed" in fewlabel(*command, code=1).err
    assert output.read_text() == typed


def test_retry_takes_a_datasets_id_and_leaves_one_that_was_read_alone(fewlabel):
    Path("wine.csv").write_bytes(wine_sheet()[0])
    assert "import" in fewlabel("retry", fewlabel("upload", "wine.csv").out.strip(), code=1).err
