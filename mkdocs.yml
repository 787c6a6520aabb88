site_name: pgpeopt
site_description: A scikit-learn-style black-box optimizer built on PGPE
strict: true
use_directory_urls: false

theme:
  name: material
  font: false

nav:
  - Start: index.md
  - Using it:
      - tuning.md
      - control.md
      - noise.md
      - ask-tell.md
      - long-runs.md
      - plots.md
      - integrations.md
  - Choosing it:
      - migrating.md
      - alternatives.md
      - benchmarks.md
      - speed.md
      - comparison.md
  - Reference:
      - method.md
      - api.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
