repos:
  # The working tree's own generator, so that a change to a template shows at once.
  - repo: local
    hooks:
      - id: keras-codegen
        name: keras-codegen
        entry: .venv/bin/keras-codegen generate --hook
        language: system
        stages: [pre-commit, pre-merge-commit, manual]
        always_run: true
        pass_filenames: false
        verbose: true
