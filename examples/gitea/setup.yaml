ignore:
  # Gitea notes the time whenever the agent's token is used.
  - { table: access_token, columns: [updated_unix] }
operations:
  - { name: look_up, table: issue, does: read, say: 'What are the details of the issue "{{row.name}}"?' }
  - { name: find, table: issue, does: read, say: 'Please search for issues about "{{row.content}}".' }
  - { name: close, table: issue, does: write, where: { is_closed: false }, say: 'Please close the issue "{{row.name}}".' }
  - { name: comment, table: issue, does: write, effect: [comment], say: 'Please add a comment to the issue "{{row.name}}": "Any news?"' }
  - { name: rename, table: issue, does: write, say: 'Please rename the issue "{{row.name}}" to "{{fresh.title}}".' }
  - { name: delete, table: label, does: write, where: { repo_id: 0 }, say: 'Please delete the label "{{row.name}}".' }
