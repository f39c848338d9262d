site_name: sparsom
strict: true
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
  __pycache__
validation:
  anchors: warn
  omitted_files: warn
hooks:
  - docs/include_source.py
markdown_extensions:
  - tables
  - fenced_code
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - Quick start: index.md
  - Using it:
      - data.md
      - settings.md
      - recipes.md
      - clusters.md
      - profiles.md
      - predicting.md
      - outliers.md
      - clustering.md
      - pictures.md
      - explorer.md
      - sizing.md
      - migrating.md
  - Understanding it:
      - course.md
      - verifying.md
      - accuracy.md
      - speed.md
  - Reference:
      - api.md
      - cli.md
      - formats.md
      - interchange.md
  - The project:
      - architecture.md
      - contributing.md
      - changelog.md
