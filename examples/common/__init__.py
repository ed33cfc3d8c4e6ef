"""What the shop, Gitea and pretalx examples share. Each has a link to this folder."""
