ignore:
  # Gitea notes the time whenever the agent's token is used.
  - { table: access_token, columns: [updated_unix] }
