name: forgecrew runner
description: Run the commands of one forgecrew run on this machine, and exit. The job needs the permission id-token.

inputs:
  server:
    description: Where `forgecrew serve` answers, exactly as `url` under `[runners]` has it.
    required: true
  run:
    description: The run to serve, which the bot gives when it starts the workflow.
    required: true
  sandbox:
    description: auto (both that work here), bubblewrap or docker.
    default: auto
  config:
    description: The text of a forgecrew.toml, whose `[sandbox]` sets this runner's limits and private hosts.
  version:
    description: The release to download, or `source` to build the action's own commit. By default, the action's version.
  checksum:
    description: The SHA-256 that the release's archive must have. By default, the one in its SHA256SUMS.
  download-url:
    description: A mirror that serves vVERSION/SHA256SUMS and the archives. By default, this action's releases.
  binary:
    description: The path of a forgecrew to use, in place of a download.

runs:
  using: composite
  steps:
    - name: Install forgecrew
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup/install.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_CHECKSUM: ${{ inputs.checksum }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}

    - name: Prepare the sandbox
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../setup/sandbox.sh"
      env:
        INPUT_SANDBOX: ${{ inputs.sandbox }}

    - name: Serve the run
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/serve.sh"
      env:
        PROGRAM: ${{ steps.install.outputs.path }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_CONFIG: ${{ inputs.config }}
