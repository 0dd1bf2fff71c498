name: forgecrew gates
description: Check a change for secrets, run its tests in a sandbox and, with a model key, have agents review it.
branding:
  icon: check-circle
  color: orange

inputs:
  base:
    description: The branch, tag or commit that the change is meant for. By default, it follows from the event.
  test:
    description: The test command. By default, the one in the base's .crew/config.toml, or a detected one.
  skip:
    description: Gates that are not to run, separated by commas or lines.
  model:
    description: PROVIDER/NAME, for the review. By default, it follows from the key in the step's environment.
  budget:
    description: The most that the review may cost, in dollars. By default, the repository's budget, or 5.
  sandbox:
    description: auto, bubblewrap, docker or none. `auto` never takes `none`.
    default: auto
  config:
    description: The text of a forgecrew.toml, for other providers and limits. The checkout's own is never read.
  working-directory:
    description: The checkout.
    default: .
  token:
    description: Used only to fetch what the checkout lacks.
    default: ${{ github.token }}
  version:
    description: The release to download, or `source` to build the action's own commit. By default, the action's version.
  checksum:
    description: The SHA-256 that the release's archive must have. By default, the one in its SHA256SUMS.
  download-url:
    description: A mirror that serves vVERSION/SHA256SUMS and the archives. By default, this action's releases.
  binary:
    description: The path of a forgecrew to use, in place of a download.

outputs:
  passed:
    description: '`true` if both checks passed, else `false`.'
    value: ${{ steps.gate.outputs.passed == 'true' }}
  qa:
    description: '`true` if crew/qa passed, else `false`.'
    value: ${{ steps.gate.outputs.qa == 'true' }}
  security:
    description: '`true` if crew/security passed, else `false`.'
    value: ${{ steps.gate.outputs.security == 'true' }}
  findings:
    description: The number of findings, less the allowed ones. Empty if the gates did not start.
    value: ${{ steps.gate.outputs.findings }}
  json-file:
    description: The path of the report as JSON. Empty if the gates did not start.
    value: ${{ steps.gate.outputs.json-file }}
  sarif-file:
    description: The path of the findings as SARIF. Empty if the gates did not start.
    value: ${{ steps.gate.outputs.sarif-file }}

runs:
  using: composite
  steps:
    - name: Install forgecrew
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/actions/setup/install.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_CHECKSUM: ${{ inputs.checksum }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}

    - name: Prepare the sandbox
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/actions/setup/sandbox.sh"
      env:
        INPUT_SANDBOX: ${{ inputs.sandbox }}

    - name: Fetch the base
      id: base
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/actions/base.sh"
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_BASE: ${{ github.event.pull_request.base.ref }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        PUSH_BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}

    - name: Run the gates
      id: gate
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/actions/gate.sh"
      env:
        PROGRAM: ${{ steps.install.outputs.path }}
        BASE: ${{ steps.base.outputs.base }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_SKIP: ${{ inputs.skip }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_CONFIG: ${{ inputs.config }}
