name: Verify forgecrew receipts
description: Fail unless each of the bot's commits in a change has a signed receipt.

inputs:
  key:
    description: The public keys to trust, as the text that `forgecrew key` prints.
    required: true
  author:
    description: Part of the bot's name or address, with * for anything. One pattern a line.
  all:
    description: Require a receipt of every commit, whoever its author is.
    default: 'false'
  exact:
    description: Accept only the very commits that were signed, and no squash or rebase.
    default: 'false'
  allow-squash:
    description: Accept a commit with the signed change and another message or author, as a squash has.
    default: 'false'
  base:
    description: The branch, tag or commit that the change is meant for. By default, it follows from the event.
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
  verified:
    description: '`true` if the commits are verified, else `false`.'
    value: ${{ steps.verify.outputs.verified == 'true' }}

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

    - name: Fetch the base and the receipts
      id: base
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../base.sh"
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_BASE: ${{ github.event.pull_request.base.ref }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        PUSH_BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        WITH_RECEIPTS: 'true'

    - name: Verify the receipts
      id: verify
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/verify.sh"
      env:
        PROGRAM: ${{ steps.install.outputs.path }}
        BASE: ${{ steps.base.outputs.base }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_AUTHOR: ${{ inputs.author }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_EXACT: ${{ inputs.exact }}
        INPUT_ALLOW_SQUASH: ${{ inputs.allow-squash }}
