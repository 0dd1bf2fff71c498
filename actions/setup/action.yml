name: Set up forgecrew
description: Put forgecrew on PATH, and make its sandbox work.

inputs:
  version:
    description: The release to download, or `source` to build the action's own commit. By default, the action's version.
  checksum:
    description: The SHA-256 that the release's archive must have. By default, the one in its SHA256SUMS.
  download-url:
    description: A mirror that serves vVERSION/SHA256SUMS and the archives. By default, this action's releases.
  binary:
    description: The path of a forgecrew to use, in place of a download.
  sandbox:
    description: The sandbox to prepare. With `docker` or `none`, the machine is left as it is.
    default: auto

outputs:
  version:
    description: The version that was installed.
    value: ${{ steps.install.outputs.version }}
  path:
    description: The path of the program.
    value: ${{ steps.install.outputs.path }}

runs:
  using: composite
  steps:
    - name: Install forgecrew
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_CHECKSUM: ${{ inputs.checksum }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ADD_TO_PATH: 'true'

    - name: Prepare the sandbox
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/sandbox.sh"
      env:
        INPUT_SANDBOX: ${{ inputs.sandbox }}
