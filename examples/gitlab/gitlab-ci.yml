# A gate in four shards. Each job has a twin and an agent of its own, and `merge` gives the verdict.
# Set RIGORRUN_GIT to the address from which you would clone rigorrun.
stages: [build, shards, verdict]

default:
  image: rust:1.95

rigorrun:
  stage: build
  script:
    - cargo install --locked --git "$RIGORRUN_GIT" --root tools rigorrun
  artifacts:
    paths: [tools/bin/rigorrun]

shard:
  stage: shards
  parallel: 4
  before_script:
    - ./start-agent.sh  # yours: it returns once the agent is listening
  script:
    - >-
      tools/bin/rigorrun gate --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --repeat 5 --variants 2
      --record "records/shard-$CI_NODE_INDEX.jsonl"
  # Also when the shard failed: `merge` needs every record.
  artifacts:
    when: always
    paths: [records/]

merge:
  stage: verdict
  when: always
  script:
    - tools/bin/rigorrun merge records/*.jsonl --report rigorrun-report.html --junit rigorrun.xml
  artifacts:
    when: always
    paths: [rigorrun-report.html]
    reports:
      junit: rigorrun.xml
