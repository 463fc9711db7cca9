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
      - examples.md
      - recipes.md
      - installing.md
  - FlowFiles:
      - map.md
      - Windows and groups: reduce.md
      - messages.md
      - jobs.md
      - steps.md
      - pipelines.md
  - Tables:
      - tables.md
      - dataframes.md
      - formats.md
      - record-services.md
      - scaling.md
  - Any function:
      - scripts.md
      - services.md
      - resources.md
      - store.md
  - Testing:
      - testing.md
      - replay.md
      - cli.md
  - Production:
      - running.md
      - workers.md
      - packaging.md
      - benchmarks.md
  - Moving here:
      - moving.md
      - instabase.md
      - geneva.md
      - raven.md
      - metalus.md
  - Looking up:
      - reference.md
      - architecture.md
      - developing.md
