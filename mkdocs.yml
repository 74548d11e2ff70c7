site_name: mibench
site_description: Which mutual-information estimator can I trust, on what data?
site_dir: build/site
exclude_docs: scripts/
hooks: [docs/scripts/site_hooks.py]
watch: [README.md, mibench]

theme:
  name: material
  font: false # So that the site works offline.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    primary: blue grey
extra:
  generator: false
extra_css: [site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            force_inspection: true # So that signatures show the values of their defaults.
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            show_overloads: false
            docstring_section_style: list
            docstring_options: { warnings: false }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - Benchmark an estimator: tutorials/benchmark.md
      - Analyse a spreadsheet: tutorials/spreadsheet.md
      - Two time series: tutorials/time-series.md
      - Probe a model: tutorials/probe.md
      - Choose a threshold: tutorials/threshold.md
  - Benchmarking:
      - The benchmark: leaderboard.md
      - tasks.md
      - estimators.md
      - sweeps.md
      - studies.md
      - paper.md
      - extending.md
      - clusters.md
  - Your data:
      - Estimating MI: own-data.md
      - Tests, rankings and series: questions.md
      - Networks: networks.md
      - Files: files.md
      - The default estimator: auto.md
      - The estimator for two columns: two-columns.md
  - Your model:
      - Losses and probes: torch.md
      - Confidence scores: confidence.md
      - presets.md
  - Results:
      - Overview: results/index.md
      - Leaderboard: results/leaderboard.md
      - The default estimator: results/auto.md
      - Other estimators: results/estimators.md
      - results/two-columns.md
      - results/tests.md
      - Networks: results/networks.md
      - results/studies.md
      - results/published.md
      - results/confidence.md
      - results/performance.md
      - results/files.md
  - Reference:
      - glossary.md
      - reference/python.md
      - reference/commands.md
      - reference/tasks.md
      - reference/estimators.md
      - reference/scores.md
      - limits.md
      - Stored files: store.md
  - The project:
      - architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
      - credits.md
