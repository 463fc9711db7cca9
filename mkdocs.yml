site_name: nifi-udf
site_dir: build/manual
use_directory_urls: false # so that the pages open from a disk
strict: true
hooks: [tools/mkdocs_hooks.py]

theme:
  name: mkdocs
  navigation_depth: 3

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Start:
      - Overview: index.md
      - installing.md
      - examples.md
      - moving.md
  - Kinds of function:
      - map.md
      - Reduce: reduce.md
      - tables.md
      - dataframes.md
      - formats.md
      - record-services.md
      - jobs.md
      - messages.md
      - steps.md
  - Writing scripts:
      - scripts.md
      - resources.md
      - services.md
      - testing.md
      - replay.md
      - store.md
      - cli.md
  - In production:
      - running.md
      - workers.md
      - scaling.md
      - packaging.md
  - About:
      - reference.md
      - benchmarks.md
      - architecture.md
      - developing.md
