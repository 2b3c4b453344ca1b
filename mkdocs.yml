site_name: waylab
site_dir: build/site
use_directory_urls: false
strict: true
validation: {anchors: warn}
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
plugins: [search, offline]
markdown_extensions:
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ""}
nav:
  - index.md
  - Tutorial: [first-study.md, policies.md, testing-policies.md]
  - Simulate:
      [scenarios.md, workloads.md, io.md, services.md, jobs.md, studies.md, results.md, reports.md,
       probes.md, diff.md]
  - Operate:
      [advice.md, counter-logs.md, applying.md, testbed.md, host-tenants.md, testbed-validation.md,
       deploying.md, emulate.md]
  - Reference:
      [reference/commands.md, reference/scenario-keys.md, reference/workloads.md,
       reference/policies.md, reference/counters.md, platforms.md, reference/platform-keys.md,
       reference/bundled.md, trace-formats.md, reference/api.md, reference/iat-states.md,
       reference/scorecard.md]
  - Explanation:
      [model.md, speed.md, validation.md, fit.md, advice-accuracy.md, auto.md, iat.md, sdcp.md,
       baselines.md, architecture.md]
