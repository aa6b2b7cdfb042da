import json

import pytest
import samples

from bordercase.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, tree, new):
    """Runs a command in a folder that has model.cases and new.csv."""
    monkeypatch.chdir(tmp_path)
    tree.save("model.cases")
    samples.score_table(new).write_csv("new.csv")

    def command(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(line.split() if isinstance(line, str) else line)
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        if status == 2:
            assert out == ""
        return err if status else json.loads(out) if "--json" in line else out

    return command
