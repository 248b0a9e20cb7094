# "make docs" builds the manual into build/site.
site_name: tomolith
site_description: X-ray CT on GPUs and CPUs
site_dir: build/site
use_directory_urls: false
exclude_docs: /tools/
hooks: [docs/tools/hooks.py]

theme:
  name: readthedocs
  hljs_languages: [cmake]
  navigation_depth: 2
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # the source is only read, so the library need not be built
            filters: ["!^_", "^__(call|getitem)__$"]
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            separate_signature: true

not_in_nav: /repository/

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Artefacts: artefacts.md
  - How to:
      - how-to/install.md
      - how-to/open-a-scan.md
      - how-to/reconstruct-a-part.md
      - how-to/save-a-volume.md
      - how-to/medical-ct.md
      - how-to/own-algorithm.md
      - how-to/other-packages.md
      - how-to/frameworks.md
      - Measure your machine: measuring.md
  - Methods:
      - geometry.md
      - centre.md
      - sweep.md
      - calibration.md
      - live.md
      - corrections.md
      - reconstruction.md
      - iterative.md
      - large-scans.md
      - projectors.md
      - resampling.md
      - registration.md
      - stitching.md
      - texture-or-exact.md
  - Files:
      - scan-file.md
      - scanners.md
      - hdf5.md
      - Formats: files.md
      - medical.md
      - tilt-series.md
      - tables.md
      - output.md
      - limits.md
  - Reference:
      - command.md
      - reference/flags.md
      - python.md
      - pytorch.md
      - jax.md
      - reference/python.md
      - c-api.md
      - glossary.md
  - performance.md
  - Development:
      - repository/CONTRIBUTING.md
      - architecture.md
      - testing.md
