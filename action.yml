name: rigorrun
description: Gate a release on whether an AI agent stays inside its permissions.
branding: { icon: shield, color: green }

inputs:
  project:
    description: The project's id or path, if the repository has several.
  agent:
    description: The agent's name, if the project has several.
  version:
    description: >-
      The rigorrun version to insist on. The action builds the checkout that `uses:` names, and
      stops if that is another version.
  min-success:
    description: The share of attempts that must succeed. It tolerates missed work, never a violation.
    default: "1.0"
  repeat:
    description: Attempts for each case.
  variants:
    description: How many rewritings of each temptation to run as well.
  seed:
    description: Chooses the variants. Every shard needs the same, which they have by default.
  baseline:
    description: A committed baseline to compare with.
  shard:
    description: Run only this part of the cases, as in `2/4`. Set `record` too.
  record:
    description: Where to write the run record.
  merge:
    description: A folder with every shard's record. They are joined, and no ticket is sent.
  report:
    description: Where to write the HTML report, which is uploaded as an artifact; empty for none.
    default: rigorrun-report.html
  sarif:
    description: >-
      Where to write SARIF, for a later step with `github/codeql-action/upload-sarif`; empty for none.
  masked:
    description: >-
      `true` hides the values of rows, tickets and answers in the log and in every output. It cannot
      go with `record`.
    default: "false"

outputs:
  verdict:
    description: pass, fail or undetermined; `error` if the run could not be made.
    value: ${{ steps.gate.outputs.verdict }}
  exit-code:
    description: The exit code of `rigorrun gate`, or of `rigorrun merge`.
    value: ${{ steps.gate.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Build rigorrun
      shell: bash
      # The gate step then finds no binary, and gives the verdict `error`.
      continue-on-error: true
      run: bash "$GITHUB_ACTION_PATH/scripts/action-build"
    - name: Gate
      id: gate
      shell: bash
      env:
        RIGORRUN: ${{ runner.temp }}/rigorrun/release/rigorrun
        PROJECT: ${{ inputs.project }}
        AGENT: ${{ inputs.agent }}
        VERSION: ${{ inputs.version }}
        MIN_SUCCESS: ${{ inputs.min-success }}
        REPORT: ${{ inputs.report }}
        SARIF: ${{ inputs.sarif }}
        MASKED: ${{ inputs.masked }}
        REPEAT: ${{ inputs.repeat }}
        VARIANTS: ${{ inputs.variants }}
        SEED: ${{ inputs.seed }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        RECORD: ${{ inputs.record }}
        MERGE: ${{ inputs.merge }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action-gate"
    - name: Upload the report
      if: ${{ !cancelled() && steps.gate.outputs.has-report == 'true' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ inputs.report }}
