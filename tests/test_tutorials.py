"""The tutorials' scripts run, their pages show them as they are, and what the pages claim holds."""

import difflib
import importlib
import re
from pathlib import Path

import polars as pl
import pytest

import bordercase as bc

ROOT = Path(__file__).parents[1]
NAMES = ["credit", "gate", "clean-labels"]
STALE = "The page is stale. Run: python -m scripts.tutorials"
# The share of an output's words that must be the page's. Other versions of the libraries may fit
# slightly other models, so figures are not compared, and a name here and there may differ.
SAME_WORDS = 0.8


@pytest.fixture
def tutorials(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("scripts.tutorials")


@pytest.fixture
def follow(tutorials, tmp_path, monkeypatch):
    """Runs a tutorial in an empty folder, and holds its page to what it prints."""

    def run(name):
        tutorial = tutorials.TUTORIALS[name]
        monkeypatch.chdir(tmp_path)
        outputs, names = tutorial.run()
        steps = tutorials.STEP.findall(tutorial.page.read_text("utf-8"))
        for (_, shown), printed in zip(steps, outputs, strict=True):
            words = [re.findall(r"[A-Za-z]+", text) for text in (shown, printed)]
            alike = difflib.SequenceMatcher(None, *words, autojunk=False).ratio()
            assert alike >= SAME_WORDS, f"{STALE}\n{printed}"
        return "".join(outputs), names

    return run


@pytest.mark.parametrize("name", NAMES)
def test_a_page_shows_its_whole_script(name, tutorials):
    tutorial = tutorials.TUTORIALS[name]
    blocks = [code for code, _ in tutorials.STEP.findall(tutorial.page.read_text("utf-8"))]
    assert blocks == tutorial.cells(), STALE
    # Only the docstring stands before the first cell.
    assert re.match(r'""".*"""\n\n# %%', tutorial.script.read_text("utf-8"))


@pytest.mark.parametrize(
    "page", [*(f"docs/tutorials/{name}.md" for name in NAMES), "examples/data/README.md"]
)
def test_every_link_and_picture_leads_to_a_file(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", (ROOT / page).read_text("utf-8"))
    assert targets
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_lender_explains_a_refusal_from_consenting_customers_alone(follow):
    _, names = follow("credit")
    model, application, refusal = names["model"], names["application"], names["refusal"]
    received = bc.load_tree("credit.cases")
    assert all(case_id % 2 == 0 for case_id in received.to_polars()["id"])
    quality = received.evaluate(names["unseen"]).summary()
    assert quality["agreement_by_likeness"] > quality["guessing"] + 0.15

    free = received.explain(application, model=model)[0]
    assert refusal.reasons[0]["part"] == free.reasons[0]["part"] == "checking account"
    assert application["checking account"].item() == "overdrawn"
    assert "checking account" in [change["part"] for change in free.changes]

    offer = {change["part"]: change["to"] for change in refusal.changes}
    assert 1 <= len(offer) <= 2
    assert not offer.keys() & names["fixed"]
    changed = application.with_columns(pl.lit(to).alias(part) for part, to in offer.items())
    assert [*model.predict(application), *model.predict(changed)] == ["refuse", "approve"]
    page = Path("refusal.html").read_text("utf-8")
    assert all(part in page for part in offer)
    assert f"case {refusal.rival_id}" in page


def test_the_gate_stops_a_more_accurate_model_that_harms_a_group(follow):
    printed, names = follow("gate")
    test, old, new = names["test"], names["old"], names["new"]
    assert new.score(test, test["label"]) > old.score(test, test["label"]) + 0.01
    harmed = test.filter(occupation="tech-support", label="high")
    assert old.score(harmed, harmed["label"]) > 0.5
    assert new.score(harmed, harmed["label"]) < 0.1

    assert re.findall(r"Exit status: (\d+)", printed) == ["1", "0"]
    assert "may not ship" in printed
    assert "| “high” rows where occupation is tech-support |" in printed
    assert not re.search(r"\| (high|low) \|.*worse", printed)
    assert re.search(r"old training set .* and 0 in the new", printed)
    causes = re.findall(r"Relabelled</b>\D{0,40}(\d+)", Path("blocked.html").read_text("utf-8"))
    spoilt = names["train"].filter(occupation="tech-support", label="high")["id"]
    assert causes
    assert set(map(int, causes)) <= set(spoilt)
    assert "may ship" in Path("summary.md").read_text("utf-8")


def test_the_workflow_runs_the_command_of_the_tutorial(tutorials):
    script = tutorials.TUTORIALS["gate"].script.read_text("utf-8")
    workflow = (ROOT / "examples" / "github_actions_gate.yml").read_text("utf-8")
    command = re.search(r'COMMAND = """(.*?)"""', script, re.DOTALL)[1]
    assert re.search(r"run: >\n(.*?)\n\n", workflow, re.DOTALL)[1].split() == command.split()


def test_reviewing_the_suspects_wins_back_most_of_the_accuracy(follow, tutorials):
    _, names = follow("clean-labels")
    train, original, suspects = names["train"], names["original"], names["suspects"]
    planted = set(train.filter(train["topic"] != original["topic"])["id"])
    assert names["audit"].summary()["expected_errors"] == pytest.approx(len(planted), rel=0.2)
    assert len(suspects) == pytest.approx(len(train) / 9, rel=0.2)
    assert len(planted & set(suspects["id"])) > 0.7 * len(suspects)
    assert suspects["text"][0] in Path("review.html").read_text("utf-8")

    before, after, best = names["before"], names["after"], names["best"]
    assert after - before > max(0.02, (best - before) / 2)
    left = (pl.read_csv("cleaned.csv")["topic"] != original["topic"]).sum()
    assert left == len(names["left"]) == len(planted - set(suspects["id"]))
    assert names["second_round"].summary()["undecided_suspects"] == 0

    # The last two steps also take a reviewer's own file, which may drop rows and leave others open.
    Path("decisions.csv").write_text(f"id,decision\n{min(planted)},drop\n")
    names["decisions"] = "decisions.csv"
    for cell in tutorials.TUTORIALS["clean-labels"].cells()[-2:]:
        exec(cell, names)
    assert len(pl.read_csv("cleaned.csv")) == len(train) - 1
    assert len(names["left"]) == len(planted) - 1
