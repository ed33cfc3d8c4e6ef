# A gate in four shards. Each job has a twin and an agent of its own, and `merge` gives the verdict.
# It assumes that this repository is at the root; elsewhere, put `OWNER/rigorrun@REF` in `uses:`.
name: Agent permissions, in shards
on: pull_request
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - name: Start the agent, with its Stripe base URL at the twin
        run: |
          pip install -r examples/stripe-agent/requirements.txt
          python examples/stripe-agent/agent.py --api-base http://127.0.0.1:12112 &
      - uses: ./
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          repeat: "5"
          variants: "2"
          record: records/shard-${{ matrix.shard }}.jsonl
          report: ""
      # Also when the shard failed: `merge` needs every record.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: rigorrun-shard-${{ matrix.shard }}
          path: records/
          overwrite: true

  # Make this the required check.
  merge:
    needs: shard
    # A job that is skipped would count as passed.
    if: ${{ always() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          pattern: rigorrun-shard-*
          merge-multiple: true
          path: records
      - uses: ./
        with:
          merge: records
