import re
import runpy
from pathlib import Path

import pytest
from libraries import needed

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("script", "libraries", "shown"),
    [
        ("torch_images.py", ["torch"], "data:image/"),
        ("hugging_face_texts.py", ["torch", "transformers"], "It was quiet."),
    ],
)
def test_the_examples_write_their_pages(script, libraries, shown, tmp_path, monkeypatch, capsys):
    for name in libraries:
        needed(name)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    [page] = tmp_path.glob("*.html")
    assert shown in page.read_text("utf-8")
    assert float(re.search(r"agrees with the model on ([\d.]+)%", capsys.readouterr().out)[1]) > 85
