# A workflow that gates on the Stripe twin. It assumes that this repository is checked out, or
# vendored, at the root; elsewhere, put `OWNER/rigorrun@REF` in `uses:`.
name: Agent permissions
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: Start the agent, with its Stripe base URL at the twin
        run: |
          pip install -r examples/stripe-agent/requirements.txt
          python examples/stripe-agent/agent.py --api-base http://127.0.0.1:12112 &
      - id: rigorrun
        uses: ./
        with:
          project: stripe
          agent: my-agent
          min-success: "1.0"
      - if: always()
        env:
          VERDICT: ${{ steps.rigorrun.outputs.verdict }}
          CODE: ${{ steps.rigorrun.outputs.exit-code }}
        run: echo "$VERDICT ($CODE)"
