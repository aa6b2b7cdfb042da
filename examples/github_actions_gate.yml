# A GitHub Actions job that compares a pull request's model with the one in production, posts the
# summary as a comment, and fails if the new model may not ship. Copy it to .github/workflows/.
# docs/tutorials/gate.md walks through it.
name: Model gate
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # Your own step. It installs your project with bordercase, and writes each model's scores for
      # the same test rows, and for its own training rows: old.parquet, old_train.parquet and so on.
      # Each file has id, label, a p_CLASS column for each class, and the fields.
      - name: Score the rows
        run: |
          pip install -r requirements.txt
          python score.py --model production --test old.parquet --train old_train.parquet
          python score.py --model candidate --test new.parquet --train new_train.parquet

      # Exits with 1 if the gate trips, and writes the summary all the same. Name your own fields.
      - name: Compare
        run: >
          bordercase diff old.parquet new.parquet
          --show age,sex,employer,occupation,hours
          --old-train old_train.parquet --new-train new_train.parquet
          --fail-on worse --markdown summary.md

      # The summary holds no row and no id. A pull request from a fork may not comment, so the run's
      # own page gets it too.
      - name: Post the summary
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          FROM_FORK: ${{ github.event.pull_request.head.repo.fork }}
        run: |
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
          if [ "$FROM_FORK" != true ]; then
            gh pr comment "$PULL_REQUEST" --body-file summary.md --edit-last --create-if-none
          fi
