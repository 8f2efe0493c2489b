name: permadiff
description: Say in a pull request which Kubernetes pods it restarts and what it deletes
branding: {icon: refresh-cw, color: blue}

inputs:
  base:
    description: The file or folder with the manifests as the target branch renders them
    required: true
  new:
    description: The file or folder with the manifests as the pull request renders them
    required: true
  fail-on:
    description: What fails the step, from roll, replace, delete, update, create and none
    default: replace,delete
  namespace:
    description: The namespace of objects that name none
    default: ""
  comment:
    description: Whether to keep the report in a comment on the pull request
    default: "true"
  name:
    description: Tells this report's comment from others on the same pull request
    default: permadiff
  token:
    description: A token that may write to pull requests
    default: ${{ github.token }}

outputs:
  report:
    description: The path of the report, in Markdown
    value: ${{ steps.preview.outputs.report }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github-action/install"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - id: preview
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github-action/preview"'
      env:
        BASE: ${{ inputs.base }}
        NEW: ${{ inputs.new }}
        FAIL_ON: ${{ inputs.fail-on }}
        NAMESPACE: ${{ inputs.namespace }}
        NAME: ${{ inputs.name }}
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.number || '' }}
