# Each hook always runs, and is given no file names: pre-commit lists no deleted file,
# and the output also depends on imports, settings and templates. Without `verbose`,
# pre-commit would hide the warnings of a hook that passes.
- id: keras-codegen
  name: keras-codegen
  description: Regenerate Keras code from its specs.
  entry: keras-codegen generate --hook
  language: python
  stages: [pre-commit, pre-merge-commit, manual]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: keras-codegen-check
  name: keras-codegen check
  description: Check that the generated Keras code is current. Writes nothing.
  entry: keras-codegen check --hook
  language: python
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: keras-codegen-verify
  name: keras-codegen verify
  description: Run the generated Keras code, and check that its styles are equivalent.
  entry: keras-codegen verify
  language: python
  additional_dependencies: [".[verify]"]
  stages: [pre-push, manual]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
