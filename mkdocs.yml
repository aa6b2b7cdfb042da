site_name: bordercase
site_description: Explain any classifier with a few dozen real training examples.
use_directory_urls: false # so that the pages open from the disk too. Only search needs a server

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/credit.md
      - tutorials/gate.md
      - tutorials/clean-labels.md
  - Gallery:
      - The demo's pages: gallery/index.md
  - Jobs:
      - trees.md
      - reasons.md
      - change.md
      - novelty.md
      - audit.md
      - streams.md
  - Reference:
      - models.md
      - inputs.md
      - results.md
      - scale.md
      - tree-file.md
      - api.md
  - Background:
      - alternatives.md
      - limits.md
      - benchmarks.md
      - methods.md
      - development.md
not_in_nav: /repository/

hooks:
  - scripts/site/repository_files.py
  - scripts/site/gallery.py
watch:
  - README.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: scripts/site/theme
  font: false # the reader's own, so that nothing is fetched from another host
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
extra_css:
  - site.css

plugins:
  - search:
      # Dots and brackets part words too, so that "explain" finds `Tree.explain`.
      separator: '[\s\-.,:()\[\]"=/]+'

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
